"""Studies of the same problems under different conditions, and what a report says of them."""

from .claims import Claim, Example, thought_claims
from .comparison import KINDS, Comparison
from .group import Group, groups_of
from .methods import methods_paragraph
from .summary import Summary
