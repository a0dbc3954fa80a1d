"""What happens to the outcome when a sentence is changed: removed, banned, transplanted, hidden and more."""

from .alternatives import alternatives_at
from .choosing import Choice, in_category
from .effects import ESTIMATES
from .intervening import check_study, drawn_conditions, intervene_on
from .meanings import Meaning, centre_of, is_thought_id
from .plan import REDRAWING, MeaningPlan, Plan, is_off_policy
from .results import Interventions
from .steering import Example, Steering, given_vectors
from .tables import ARMS, BASELINE, CONTROL, INTERVENTION_TABLES, INTERVENTIONS, TREATED
from .thresholds import rarity
from .wording import doing, finding, notes
