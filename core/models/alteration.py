"""What is changed inside a local model while it generates. Importing this loads no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..memo import digest


@dataclass(frozen=True, eq=False)
class Alteration:
    """A vector and hooks act from the prefix's last token on, which yields the first new one."""

    hidden: range = range(0)  # positions of the trunk that no query sees
    layer: int = 0
    vector: tuple[float, ...] = ()  # added to that layer's output
    seed: int | None = None  # with one, each rollout gets a random direction of the vector's norm instead
    hooks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # forward hooks by module path
    hooks_name: str | None = None

    @property
    def key(self) -> str:
        hidden = self.hidden.start, self.hidden.stop
        return digest([hidden, self.layer, self.vector, self.seed, sorted(self.hooks), self.hooks_name])

    def added(self, index: int) -> NDArray[np.float32]:
        """The vector of the rollout with that index."""
        vector = np.array(self.vector, np.float32)
        if self.seed is None:
            return vector
        direction = np.random.default_rng([self.seed, index]).standard_normal(len(vector), np.float32)
        return direction * (np.linalg.norm(vector) / np.linalg.norm(direction))


INTACT = Alteration()
