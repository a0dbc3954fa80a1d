"""What an intervention compares. Its rollouts are in the table `intervened`.

`chosen` says how its sentences were picked, and `kind` and `what` what was done to them. `surprise` is the
negative log-probability of an arm's text in nats a token, or null on a server that gives no
log-probabilities. `threshold` is null unless it decided which sentences were drawn again.
"""

from ..outcomes import INTERVENED, TRANSPLANTS
from ..study import Table

BASELINE, TREATED, CONTROL = ARMS = ("baseline", "intervened", "control")
START = -1  # the "sentence" before the first

# One row for each arm at each sentence. A `condition` is that of `intervened`, or the table "rollouts".
INTERVENTIONS = Table(
    "interventions",
    "intervention kind what chosen sentence:int arm condition cut:int about model tries:int surprise:float",
    "threshold:float",
)
INTERVENTION_TABLES = (INTERVENTIONS, INTERVENED, TRANSPLANTS)
