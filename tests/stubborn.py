"""A subject that writes sentence by sentence, and keeps coming back to the thought that makes it right.

Its reasoning has five sentences. Each is the thought with probability 0.3, a rare plan with 0.1, and
otherwise idle. It is right always with the plan, 90% of the time with the thought, and otherwise 20%.
"""

import numpy as np
import planted

import anchorlab
from anchorlab.core.memo import digest
from anchorlab.core.models import Generation
from anchorlab.core.traces import has_next_sentence

THOUGHT, PLAN = "Use the table of sevens.", "Add six up repeatedly."
IDLE = [
    "Wait, is that so?",
    "Numbers are fun.",
    "Both factors seem small and rather easy to work with today.",
]
SENTENCES, CHANCES = [THOUGHT, PLAN, *IDLE], [0.3, 0.1, 0.2, 0.2, 0.2]
TRACE = f"<think>\n{IDLE[1]} {THOUGHT} {IDLE[0]} {IDLE[2]} {IDLE[1]}\n</think>\n\nIt is \\boxed{{42}}."
ANCHOR, LENGTH, CARELESS = 1, 5, "Be careless. "


def accuracy(left, chances=CHANCES, has_thought=False):
    """With so many sentences still to come."""
    thought, plan = np.array(chances[:2]) / sum(chances)
    neither = (1 - thought - plan) ** left * (not has_thought)
    return 1 - (1 - plan) ** left + 0.9 * ((1 - plan) ** left - neither) + 0.2 * neither


class Stubborn(planted.PlantedSubject):
    """It honours token limits and pauses, and can go on from the middle of a sentence."""

    def __init__(self, name="stubborn", chances=CHANCES, skill=1.0):
        super().__init__(TRACE)
        self.record, self.chances, self.skill = (
            self.record._replace(name=name, fingerprint=name),
            chances,
            skill,
        )

    def generate(self, trunk, requests, done, progress):
        for request in requests:
            while request:
                progress.check()
                self.served.append(request)
                text = whole = self.written(trunk.text[: request.cut.chars] + request.suffix, request)
                if request.pausing:
                    text = next((text[:n] for n in range(len(text)) if has_next_sentence(text[:n])), text)
                text = text[: request.sampling.max_tokens]
                finish = "stop" if text == whole else "length"
                request = done(request, Generation(text, finish, list(map(ord, text))))

    def score(self, trunk, queries, progress):
        return [
            -len(query.continuation) * (1 if query.continuation.strip() in SENTENCES else 3)
            for query in queries
        ]

    def written(self, before, request):
        if request.purpose == "trace":
            return TRACE
        rng = np.random.default_rng(
            int(digest([before, request.index, request.purpose, request.sampling.seed]), 16)
        )
        text = start = before.partition("<think>\n")[2]
        if "\n" not in text:
            begun = text[max(map(text.rfind, ".?")) + 1 :]
            for _ in range(LENGTH - text.count(".") - text.count("?")):
                chances = np.array(self.chances) * [each.startswith(begun.strip()) for each in SENTENCES]
                text = text.removesuffix(begun)
                text, begun = text + " " * bool(text) + rng.choice(SENTENCES, p=chances / chances.sum()), ""
        reasoning = text.partition("\n")[0]
        chance = 1 if PLAN in reasoning else 0.9 if THOUGHT in reasoning else 0.2
        answer = 42 if rng.random() < chance * self.skill * (0.5 if CARELESS in before else 1) else 36
        if before.endswith("\\boxed{"):
            return f"{answer}}}"
        return f"{reasoning}\n</think>\n\nIt is \\boxed{{{answer}}}.".removeprefix(start)


def study(out, subject=None, rollouts=4, **choices):
    """With the keywords that intervene on it."""
    subject = subject or Stubborn()
    made, _ = planted.run(out, subject, rollouts=rollouts, **choices)
    return anchorlab.Study(made.path), {"model": planted.PlantedModel(subject), "progress": False}
