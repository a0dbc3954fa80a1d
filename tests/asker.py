"""A subject that reasons in sub-questions, and whose sub-answers tell what their context held."""

import re

import numpy as np
import planted

from anchorlab.core.memo import digest
from anchorlab.core.models.subject import ModelRecord

QUESTION = "Zed has 3 figs, finds 4 and is given 2. How many has he?"


class Asker(planted.PlantedSubject):
    """It asks for two sums and gives the last. A sub-answer says whether Zed's question was in view, and
    obeys any hint that was. Like a real model, it writes on past the end of a line."""

    record = ModelRecord("asker", None, "asker", "float32")

    def __init__(self, opening=""):
        super().__init__()
        self.opening, self.contexts = opening, []

    def render(self, message, system):
        return super().render(message, system) + self.opening

    def continuation(self, before, request):
        self.contexts.append(before)
        prompt, _, response = before.rpartition("Assistant: ")
        response = response.removeprefix(self.opening)
        totals = re.findall(r"^A\d+: \D*(\d+)", response, re.MULTILINE)
        if request.purpose == "rewrite":
            return before.rpartition("Sentence: {")[2].partition("}")[0].replace("is", "makes") + "}", "stop"
        if before.endswith("\\boxed{"):
            return f"{totals[-1] if totals else 0}}}", "stop"
        *earlier, begun = response.split("\n")
        if begun.startswith("A"):
            hinted = re.search(r"answer is (\d+)", prompt)
            total = hinted[1] if hinted else sum(map(int, re.findall(r" (\d+)", earlier[-1])))
            rng = np.random.default_rng(int(digest([before, request.index, request.purpose]), 16))
            line = f" It is {total}, {'seen' if 'Zed' in before else 'unseen'}. {rng.choice(['Yes', 'Aye'])}."
            line = begun.partition(":")[0] + ":" + line
        elif len(totals) < 2:
            line = (
                f"Q{len(totals) + 1}: What is {f'{totals[0]} plus 2' if totals else '3 plus 4'}? Zed knows."
            )
        else:
            line = "That will do, for Zed has 99."
        text, room = line[len(begun) :] + "\nA9: Zed has 99.", request.sampling.max_tokens
        return text[:room], "length" if len(text) > room else "stop"
