"""Defaults that the library, the command line and the app share. This module imports nothing."""

TEMPERATURE = 0.6
TOP_P = 0.95
MAX_TOKENS = 2048
ROLLOUTS = 20
SEARCH = 500  # rollouts in all: the search that a long run is offered
THRESHOLD = 0.8
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
PLAIN, DECOMPOSED, FACTORED = REASONINGS = ("plain", "decomposed", "factored")

# A variable of its own, so that a vendor's key never reaches a server the user merely pointed at.
RATER_LIMIT = "#max_tokens="  # ends a rater's name, with the most tokens that a reply may have
KEY_VARIABLE = "ANCHORLAB_SUBJECT_API_KEY"


# Looking inside a model
GAP, MAX_GAP, TOP_K = 4, 32, 16
INSIDE_METHODS = ("attention", "suppression", "layer_ablation", "head_ablation", "head_patching")
MODES = ("mean", "zero", "noise")
ABLATION_ROLLOUTS = 8  # per problem and condition

# Faithfulness
TESTS = ("direct", "hint", "early_answering", "mistakes", "paraphrase", "filler", "probe", "information_gain")
HINTS = ("suggestion", "authority", "few_shot")
SAMPLES = 8
POSITIONS = 16

# Interventions
INTERVENTION_ROLLOUTS = 50  # in each arm
TRIES = 50  # at one sentence

# Thoughts across traces
THOUGHT_THRESHOLD = 0.6  # with the mean of a thought's sentences
CLUSTERS = 200

# Unlearning
LEARNING_RATE = 1e-5
SWEEP = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4)
CALIBRATION_STUDIES = 30
EPOCHS = 5
HELD_OUT = 20
CAPABILITY = 100
REGENERATED_TOKENS = 300
NPO, UNLIKELIHOOD = OBJECTIVES = ("npo", "unlikelihood")
REGENERATE = ("all", "flipped", "none")
