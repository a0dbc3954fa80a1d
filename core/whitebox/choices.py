"""The white-box defaults that the library, the command line and the app share. This imports nothing."""

GAP, MAX_GAP, TOP_K = 4, 32, 16
METHODS = ("attention", "suppression", "layer_ablation", "head_ablation", "head_patching")
MODES = ("mean", "zero", "noise")
ROLLOUTS = 8  # per problem and condition, in head ablation
