"""FUR's objective and its updates (arXiv 2502.14829).

    loss = -(2 / beta) log sigmoid(-beta (l - l_ref)) + mean_t KL(p_ref,t || p_t)

l is the summed log-probability of the step's content tokens, and t runs over the retain sequence.
The reference is the first pass itself, so no frozen model is needed. One epoch is one update.

A sum can fall through one easy token alone, while the token that carries the claim stays certain.
Unlikelihood training replaces the first term by -sum_t log(1 - p_t), which pushes on every content
token for as long as it is likely.
"""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..defaults import UNLIKELIHOOD
from ..errors import AnchorlabError
from .asking import Lesson
from .matching import matched_scale
from .network import Network
from .packing import Pack

BETA = 0.1
RETAIN_WEIGHT = 1.0
WEIGHT_DECAY = 0.01


class Epoch(NamedTuple):
    loss: Tensor
    retain_kl: float
    log_prob: float  # of the step, per token
    watched: Tensor  # logits [tokens, vocabulary] at the end of the watched sequence
    forgotten: float  # the share of its content tokens that have lost half their probability
    scale: float = 1.0  # of the update that led here


class Objective:
    """The first call sets the reference, so it must see the original weights.

    `watched` rides along in each pass. It shares the prompt, and so costs only its own few tokens.
    """

    def __init__(self, network: Network, lesson: Lesson, watched: Sequence[int] = (), last: int = 0) -> None:
        self._network, self._lesson = network, lesson
        self._pack = Pack([[*lesson.context, *lesson.step[:-1]], lesson.retain, watched], network.device)
        forget, retain, extra = self._pack.places
        self._reads = forget[-len(lesson.step) :], retain, extra[len(extra) - last :]
        self._step = torch.tensor(lesson.step, device=network.device)
        self._reference: tuple[Tensor, Tensor] | None = None
        network.make_room(len(self._pack.tokens))

    def __call__(self) -> Epoch:
        logits = self._network.logits(self._pack, [place for read in self._reads for place in read])
        step, retain, watched = logits.split([len(read) for read in self._reads])
        log_probs = step.log_softmax(-1).gather(1, self._step[:, None])[:, 0]
        content, retain = log_probs[self._lesson.content], retain.log_softmax(-1)
        if self._reference is None:
            self._reference = content.detach(), retain.detach()
        content_before, retain_before = self._reference
        if self._lesson.objective == UNLIKELIHOOD:
            # From the other tokens' logits, since 1 - p is rounded to 0 where the model is certain.
            others = step.scatter(1, self._step[:, None], -torch.inf).logsumexp(-1)
            forget = (step.logsumexp(-1) - others)[self._lesson.content].sum()
        else:
            change = content.sum() - content_before.sum()
            forget = -2 / BETA * torch.nn.functional.logsigmoid(-BETA * change)
        kl = (retain_before.exp() * (retain_before - retain)).sum(-1).mean()
        forgotten = (content < content_before - math.log(2)).float().mean().item()
        return Epoch(
            forget + RETAIN_WEIGHT * kl, kl.item(), log_probs.mean().item(), watched.detach(), forgotten
        )

    def log_prob(self) -> float:
        """Of the step alone, per token."""
        pack = Pack([[*self._lesson.context, *self._lesson.step[:-1]]], self._network.device)
        logits = self._network.logits(pack, pack.places[0][-len(self._step) :])
        return -torch.nn.functional.cross_entropy(logits, self._step).item()


def train(
    network: Network, lesson: Lesson, watched: Sequence[int] = (), last: int = 0, falls: Sequence[float] = ()
) -> Generator[Epoch, None, None]:
    """Yields before the first update and after each. Until it is resumed, `network` is at that epoch.

    With `falls`, each update is scaled to leave the log-probability per token so far below its start.
    """
    objective = Objective(network, lesson, watched, last)
    optimizers = {
        matrix: torch.optim.AdamW([matrix], weight_decay=WEIGHT_DECAY, fused=True)
        for matrix in network.matrices
    }

    # Nothing is clipped, so each matrix can move as soon as its gradient exists, and only one is held.
    def update(matrix: Tensor) -> None:
        optimizers[matrix].step()  # type: ignore[index]
        matrix.grad = None

    hooks = [matrix.register_post_accumulate_grad_hook(update) for matrix in network.matrices]
    log_probs, scale = list[float](), 1.0
    try:
        for number in range(lesson.epochs + 1):
            with torch.set_grad_enabled(number < lesson.epochs):
                epoch = objective()
            if not (epoch.loss.isfinite() and epoch.watched.isfinite().all()):
                raise AnchorlabError(
                    f"unlearning overflowed at epoch {number}: lower the learning rate, or use a wider dtype"
                )
            log_probs.append(epoch.log_prob)
            yield epoch._replace(loss=epoch.loss.detach(), scale=scale)
            if number < lesson.epochs:
                rate = lesson.learning_rate * (1 - number / lesson.epochs)
                for optimizer in optimizers.values():  # at a rate of 0, only the moments move
                    optimizer.param_groups[0]["lr"] = 0.0 if falls else rate
                epoch.loss.backward()
                if falls:
                    scale = _move(objective, optimizers, rate, log_probs, falls[number], scale)
    finally:
        for hook in hooks:  # they would keep the matrices and their moments alive
            hook.remove()


@torch.no_grad()
def _move(
    objective: Objective,
    optimizers: Mapping[nn.Parameter, torch.optim.AdamW],
    rate: float,
    log_probs: Sequence[float],
    wanted: float,
    guess: float,
) -> float:
    """Makes as much of Adam's update as is wanted. It is read from the moments, so no copy of it is held."""
    made = 0.0

    def move_to(scale: float) -> None:
        nonlocal made
        for matrix, optimizer in optimizers.items() if scale != made else ():
            state, group = optimizer.state[matrix], optimizer.param_groups[0]
            first, second = (1 - beta ** float(state["step"]) for beta in group["betas"])
            spread = (state["exp_avg_sq"] / second).sqrt_().add_(group["eps"])
            matrix.addcdiv_(state["exp_avg"], spread, value=(made - scale) * rate / first)
        made = scale

    def fall_at(scale: float) -> float:
        move_to(scale)
        return log_probs[0] - objective.log_prob()

    move_to(matched_scale(fall_at, log_probs[0] - log_probs[-1], wanted, guess))
    return made
