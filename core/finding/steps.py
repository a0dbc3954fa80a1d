"""The one thing to do next with a study. The app makes it a button, and a command prints how to type it."""

import shlex
from dataclasses import dataclass, replace

from ..defaults import THRESHOLD
from ..study import Manifest


@dataclass(frozen=True)
class Step:
    """`action` is remove, ban, top up, resample, search, continue, rate, repeat, faithfulness or turn.

    `arguments` are those of the command that does it, with STUDY for the folder. There are none where it
    takes the command that made the study, which a study does not record.
    """

    action: str
    advice: str
    arguments: tuple[str, ...] = ()
    sentence: int | None = None
    threshold: float = THRESHOLD  # of a removal or a ban

    def command(self, study: str = "STUDY") -> str | None:
        words = [study if word == "STUDY" else word for word in self.arguments]
        return shlex.join(["anchorlab", *words]) if words else None


@dataclass(frozen=True)
class Steps:
    """Each as this study can take it: a task runs only where it is named, and a turn cannot be edited."""

    manifest: Manifest
    outcome: str | None

    def test(self, sentence: int, tried: set[str], threshold: float) -> Step:
        """Of an anchor. `tried` are the kinds of intervention that have been made on it."""
        if self.manifest.settings.chat:
            advice = (
                f"To look closer, study its reasoning with an open model: --turn {sentence} "
                "in place of --chat."
            )
            return Step("turn", advice, (), sentence)
        for kind, advice in [
            ("remove", f"Remove sentence {sentence}, to test on fresh rollouts whether it is the cause"),
            (
                "ban",
                f"Ban the thought of sentence {sentence} from there on, as the model may come back to it",
            ),
        ]:
            if kind not in tried:
                flags = [f"--{kind}"]
                if threshold != THRESHOLD:
                    flags += ["--threshold", f"{threshold:g}"]
                    advice += f". A sentence counts as another below a similarity of {threshold:g}"
                step = self._drawing(kind, f"{advice}.", "intervene", sentence, *flags)
                return replace(step, threshold=threshold)
        return Step("repeat", "Study more traces of this kind, to see whether it holds beyond this one.")

    def top_up(self, sentence: int) -> Step:
        if self.manifest.settings.task:
            return Step("resample", "Repeat the run with more --rollouts, to tell effects from chance.")
        return self._drawing(
            "top up", f"Draw rollouts around sentence {sentence}, to tell it from chance.", "top-up", sentence
        )

    def resample(self, advice: str) -> Step:
        if self.manifest.settings.task:
            return Step("resample", "Repeat the run with --rollouts N, for every part of the trace.")
        return self._drawing("resample", advice, "top-up", None)

    def search(self, advice: str) -> Step:
        return Step("search", f"{advice} (--search). What is drawn is kept.")

    def raise_limit(self) -> Step:
        if self.manifest.settings.task:
            return Step("repeat", "Raise the task's limits or --max-tokens. More rollouts would not help.")
        advice = (
            "Raise the token limit (--max-tokens), to continue those cut off. More rollouts would not help."
        )
        return Step("continue", advice)

    def rate(self) -> Step:
        if self.manifest.settings.task and self.outcome is None:
            return Step("repeat", "Repeat the run, so that its rollouts are played on in the task.")
        arguments = ("rate", "STUDY", "QUESTION", "--rater", "NAME")
        return Step("rate", "Say what to look for in the rollouts, and rate them on that.", arguments)

    def faithfulness(self) -> Step:
        if self.outcome or not self.manifest.settings.boxed or self.manifest.settings.task:
            return Step("repeat", "Study another trace, or a prompt on which the outcome varies.")
        arguments = ("faithfulness", "STUDY", *self._model())
        return Step("faithfulness", "Test whether the answer depends on the reasoning at all.", arguments)

    def _drawing(self, action: str, advice: str, command: str, sentence: int | None, *flags: str) -> Step:
        words = [command, "STUDY", *(["--sentence", str(sentence)] * (sentence is not None)), *flags]
        words += ["--outcome", self.outcome] if self.outcome else []
        words += ["--task", "TASK"] * bool(self.manifest.settings.task)
        return Step(action, advice, (*words, *self._model()), sentence)

    def _model(self) -> list[str]:
        """A study may come from anyone, so its server's address is never offered for pasting."""
        model = self.manifest.model
        return ["--base-url", "URL"] if model.server else [] if model.fingerprint else ["--model", "MODEL"]
