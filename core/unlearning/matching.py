"""Sizing a control's update, so that it loses as much of its probability as its step has.

At one rate the two differ, as the model's own step is likely and hard to move, and a control is neither.
"""

from collections.abc import Callable

import numpy as np

TRIES = 8
_TOLERANCE, _LEAST = 0.02, 0.002  # of the fall that is wanted, and in nats a token
_STRIDE = 8.0  # times the last try
_LARGEST = 8.0  # times the step's own update: far more would flip an answer by mere damage


def matched_scale(fall_at: Callable[[float], float], fallen: float, wanted: float, guess: float) -> float:
    """The multiple of an update after which the log-probability has fallen most nearly by `wanted`.

    `fallen` is the fall before the update. Each call of `fall_at` is a forward pass, which half precision
    makes noisy, so a try stays between those on either side, and the best is kept.
    """
    close = max(_TOLERANCE * wanted, _LEAST)
    if fallen >= wanted - close:
        return 0.0
    tried, scale, power = {0.0: fallen}, guess or 1.0, 1.0
    for _ in range(TRIES):
        last, tried[scale] = next(reversed(tried)), fall_at(scale)
        if abs(tried[scale] - wanted) <= close:
            break
        # The fall is taken to grow as a power of the scale. An overflow, which is NaN, is too far.
        gain, earlier = tried[scale] - fallen, tried[last] - fallen
        if gain > 0 and earlier > 0:
            power = float(np.clip(np.log(gain / earlier) / np.log(scale / last), 0.25, 4))
        factor = ((wanted - fallen) / gain) ** (1 / power) if gain > 0 else _STRIDE
        high = min((each for each, fall in tried.items() if not fall < wanted), default=_LARGEST)
        low = max((each for each in tried if each < high), default=0.0)
        scale *= min(factor, _STRIDE)
        if not low < scale < high:
            scale = (low + high) / 2
    return min(tried, key=lambda each: np.nan_to_num(abs(tried[each] - wanted), nan=np.inf))
