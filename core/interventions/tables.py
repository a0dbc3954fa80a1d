"""What an intervention compares. Its rollouts are in the table `intervened`."""

from ..outcomes import INTERVENED, TRANSPLANTS
from ..study import Table

BASELINE, TREATED, CONTROL = ARMS = ("baseline", "intervened", "control")
START = -1  # the "sentence" before the first

# One row for each arm at each sentence. A `condition` is that of `intervened`, or the table "rollouts".
INTERVENTIONS = Table(
    "interventions",
    "intervention kind what chosen sentence:int arm condition cut:int about model tries:int surprise:float",
)
INTERVENTION_TABLES = (INTERVENTIONS, INTERVENED, TRANSPLANTS)
