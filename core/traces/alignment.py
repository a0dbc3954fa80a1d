"""A trace in the tokens of a model that did not write it."""

from bisect import bisect_left
from itertools import pairwise

from .trace import Sentence, Trace
from .trunk import Encoding


def retokenized(trace: Trace, prompt_tokens: list[int], encoding: Encoding) -> Trace:
    """The same sentences, so that every table of the study still lines up. One may get no token.

    A token belongs to the sentence of its last visible character: " Wait" opens the next sentence,
    wherever the source put the space.
    """
    anchors: list[int] = []
    start = 0
    for count, end in enumerate(encoding.ends, 1):
        if end is not None:  # the tokens of one character stay together
            visible = len(trace.response[start:end].rstrip())
            anchors += [start + max(visible - 1, 0)] * (count - len(anchors))
            start = end
    cuts = [sentence.start for sentence in trace.sentences] + [trace.sentences[-1].end]
    sentences = tuple(
        Sentence(start=a, end=b, token_start=bisect_left(anchors, a), token_end=bisect_left(anchors, b))
        for a, b in pairwise(cuts)
    )
    tokens = {"prompt_tokens": tuple(prompt_tokens), "response_tokens": tuple(encoding.tokens)}
    return trace.model_copy(update=tokens | {"sentences": sentences})


def token_bounds(trace: Trace) -> list[int]:
    """Sentence i is the trunk's tokens from bounds[i] to bounds[i + 1]."""
    return [trace.cut(cut).tokens or 0 for cut in range(trace.num_cuts)]
