"""What the white-box methods cannot reach in a model whose layers are not all alike.

Tables use the model's own layer numbers, so a hybrid's are usually 3, 7, 11 and so on. In Qwen3.5 and
Qwen3-Next a gate scales each head's output: attention weights are from before it, and patching copies the
output after it.
"""

from collections.abc import Sequence

from ..study import Table
from .tables import LAYER_ABLATION, SUPPRESSION


def coverage_notices(kinds: Sequence[str], table: Table) -> list[str]:
    """For the method that makes `table`. `kinds` is by layer: attention, shared or recurrent."""
    if table is LAYER_ABLATION:
        if "shared" not in kinds:
            return []
        return [
            f"From layer {kinds.index('shared')} on, this model reuses the keys and values of earlier "
            "layers. A span that is ablated there cannot reach the answer, whatever it says."
        ]
    if "recurrent" not in kinds:
        return []
    covered = [str(number) for number, kind in enumerate(kinds) if kind != "recurrent"]
    layers = f"layer{'s' * (len(covered) > 1)} {', '.join(covered)}"
    if table is SUPPRESSION:
        return [
            f"Suppression hides a sentence only in {layers} of this model's {len(kinds)}. The recurrent "
            "layers still carry it forward, so a small effect does not show that it went unused."
        ]
    return [
        f"Heads are measured only in {layers} of this model's {len(kinds)}. "
        "The other layers are recurrent and have no attention."
    ]
