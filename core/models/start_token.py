"""An imported prompt comes without the start token that the model was given before it."""

from ..study import Manifest
from ..traces import Encoding
from .memoized import MemoizedSubject


def reader_of(subject: MemoizedSubject, manifest: Manifest) -> MemoizedSubject:
    """The subject as it must read the study's prompt, and changed copies of that prompt."""
    return _Started(subject) if manifest.trace.origin == "imported" else subject


class _Started(MemoizedSubject):
    """Adds the token after the stored encoding is read. Every later key holds the tokens, and so changes."""

    def __init__(self, subject: MemoizedSubject) -> None:
        vars(self).update(vars(subject))

    def encode(self, prompt: str, response: str) -> tuple[list[int], Encoding]:
        tokens, encoding = super().encode(prompt, response)
        if not tokens:
            return tokens, encoding
        start = self.memo.recall(self.key("start-token"), self.subject.start_tokens)
        return tokens if tokens[: len(start)] == start else [*start, *tokens], encoding
