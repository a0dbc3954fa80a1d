"""Estimates, contrasts, pooling by problem and change points. Arrays in, numbers out."""

from .agreement import agreement_and_kappa
from .change_points import Counts, find_anchors, find_number_anchors
from .confirmation import Fresh, confirmations
from .contrasts import chance_distance, chance_gap, difference_floor, distance, divergence, excess_distance
from .correlation import pooled_pearson, pooled_spearman, spearman, split_half
from .estimates import Estimate, Floats, Z, difference_interval, named, rate, wilson
from .graded import shuffled_gaps
from .paired import Pooled, influences, left_out, paired_difference, pooled_ratio
from .pooling import among, column_means, jackknife, pooled_difference, pooled_mean, pooled_rate
from .smoothing import FITTED, Chain, Prior, Tally
from .written import written, written_rate
