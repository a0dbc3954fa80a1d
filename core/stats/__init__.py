"""Estimates, contrasts, pooling by problem and change points. Arrays in, numbers out."""

from .agreement import compare_labels
from .bootstrap import interval, mean_table, weights
from .change_points import Counts, find_anchors
from .contrasts import (
    UNMEASURED,
    Z,
    difference,
    difference_floor,
    difference_interval,
    distance,
    divergence,
    wilson,
)
from .intervals import (
    Interval,
    columns,
    mean,
    named,
    share,
    share_difference,
    spearman,
    split_half,
    t_intervals,
)
from .smoothing import FITTED, Chain, Prior, Tally
