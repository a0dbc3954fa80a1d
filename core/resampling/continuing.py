"""Letting rollouts that the token limit cut off go on under a higher one.

They are continued, never drawn again: to replace only the long rollouts would favour short ones.

The text is tokenized again, and the rollout loses its ratings. The trace itself stays as it is, and a study
of episodes cannot raise its limit.
"""

from collections.abc import Mapping
from dataclasses import replace

from ..models import Generation, Request
from .conditions import Prefixes
from .drawing import Draw, Drawer
from .meter import Meter


def continue_drawing(drawer: Drawer, prefixes: Prefixes, begun: Mapping[Draw, tuple[str, int]]) -> list[Draw]:
    """`begun` has each rollout's text and its number of tokens. Returns those that had room to go on."""
    draws: dict[Request, list[Draw]] = {}
    texts = {draw: text.rstrip("\ufffd") for draw, (text, _) in begun.items()}  # half a character cannot
    for draw, (_, written) in begun.items():
        request = drawer.request(*draw)
        if (room := request.sampling.max_tokens - written) > 0:
            sampling = replace(request.sampling, max_tokens=room, until_box_closes=False)
            suffix, purpose = request.suffix + texts[draw], f"{request.purpose}, continued"
            draws.setdefault(replace(request, sampling=sampling, suffix=suffix, purpose=purpose), []).append(
                draw
            )
    if not draws:
        return []
    rooms = [request.sampling.max_tokens for request in draws]
    meter = Meter(drawer.progress, f"Continuing {len(draws):,} cut-off rollouts", rooms, max(rooms))
    whole: dict[Draw, Generation] = {}

    def done(request: Request, rest: Generation) -> None:
        meter.finished(request.sampling.max_tokens, len(rest.tokens) + 1)
        for draw in draws[request]:
            # A study keeps no rollout's tokens, and only their number is read.
            whole[draw] = Generation(texts[draw] + rest.text, rest.finish, [0] * begun[draw][1] + rest.tokens)

    drawer.writer(prefixes).generate(prefixes.trunk, list(draws), done, meter)
    drawer.draw(list(whole), "Reading their answers", whole)
    return list(whole)
