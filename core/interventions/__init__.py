"""What happens to the outcome when a sentence is changed."""

from .branches import branch_rollouts, compare_branches
