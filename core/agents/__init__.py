"""Playing rollouts on to the end of the user's inspect_ai task, after replaying the recorded turns.

inspect_ai is optional, and the modules here import it. Call `require_inspect` before importing them.
"""

from .permission import forbid_tasks, require_inspect
