"""Prompts that begin alike, as edits of one trunk, so that the next turns of all episodes share a batch."""

from collections.abc import Iterable
from os.path import commonprefix

from ..models import MemoizedSubject
from ..resampling import Condition, Prefixes
from ..traces import Cut


def conditions_for(
    subject: MemoizedSubject, base: Prefixes | None, prompts: Iterable[Prefixes]
) -> list[Condition]:
    """One for each prompt. Where it is cut depends on that prompt and `base` alone, never on the others."""
    prompts = list(prompts)
    found = {prompt: base and _shared(subject, base, prompt) for prompt in set(prompts)}
    cuts = sorted({cut for cut in found.values() if cut})
    if base is None or not cuts:
        return [Condition(prompt) for prompt in prompts]
    shared = Prefixes(base.trunk, base.trunk.text, [cut.chars for cut in cuts], cuts, base.markers)
    return [
        Condition(shared, cuts.index(cut), prompt.trunk.text[cut.chars :])
        if (cut := found[prompt])
        else Condition(prompt)
        for prompt in prompts
    ]


def _shared(subject: MemoizedSubject, base: Prefixes, prompt: Prefixes) -> Cut | None:
    """The start of one of the last lines that both have, if a cut there leaves the tokens as they are."""
    text, tokens = prompt.trunk.text, prompt.trunk.tokens
    end = len(commonprefix([base.trunk.text, text]))  # noqa: RUF071  these are no paths
    for _ in range(3):
        if (end := text.rfind("\n", 0, end)) < 0:
            break
        if tokens is None or base.trunk.tokens is None:
            return Cut(end + 1, None)
        head, tail = subject.subject.encode(text[: end + 1], text[end + 1 :])  # not worth storing
        if (*head, *tail.tokens) == tokens and tuple(head) == base.trunk.tokens[: len(head)]:
            return Cut(end + 1, len(head))
    return None
