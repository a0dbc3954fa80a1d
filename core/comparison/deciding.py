"""Where along their traces an outcome is decided.

For one trace it is the centre of the change: the mean position of the sentences, each weighed by how far it
moves the outcome's rate. One jump at 0.3 of the way gives 0.3. With d the whole change, and a the area
between the curve and its end, that is a / d. Traces are pooled as the sum of d * a over that of d * d, so
those in which nothing changes have no say. Sampling noise adds to both products, and is taken out, so that
the position does not depend on the number of rollouts.
"""

import numpy as np

from ..stats import Floats


def products(rates: Floats, variances: Floats) -> tuple[float, float]:
    """Unbiased estimates of d * a and d * d. Both arguments are by cut, and NaN where nothing was drawn."""
    cuts, last = np.flatnonzero(np.isfinite(rates)), len(rates) - 1
    # Published scores have no cut after the last sentence.
    if len(cuts) < 2 or cuts[0] > 0 or cuts[-1] < last - 1:
        return np.nan, np.nan
    widths = np.diff(cuts) / last
    weights = (np.append(widths, 0) + np.insert(widths, 0, 0)) / 2
    first, final = cuts[[0, -1]]
    change, area = rates[final] - rates[first], weights @ (rates[final] - rates[cuts])
    noise = weights[0] * variances[first] + weights[:-1].sum() * variances[final]
    return change * area - noise, change**2 - variances[first] - variances[final]
