"""Whether a sentence expresses a thought that the user has described, and names for thoughts."""

from collections.abc import Sequence

from pydantic import BaseModel, Field, field_validator

from ..core.errors import AnchorlabError
from ..core.progress import Progress
from .service import Failure, Prompt, Rater

_INSTRUCTIONS = (
    "`sentence` comes from a language model's reasoning. Decide whether it expresses the thought that the "
    "researcher describes below, in any wording. A sentence that is only on the same topic does not.\n\n"
    "The thought: "
)
_NAMING = (
    "`sentences` come from a language model's reasoning on different problems, and were grouped because they "
    "mean much the same. Name the thought that they share, in at most ten plain words, such as "
    '"the tests are all that is checked". Leave out what belongs to one problem only.'
)
_LONGEST_NAME, _LONGEST_SENTENCE = 120, 600


class ThoughtVerdict(BaseModel):
    expresses_it: bool


class ThoughtName(BaseModel):
    name: str = Field(description="the shared thought, in at most ten words")

    @field_validator("name")
    @classmethod
    def _short(cls, name: str) -> str:
        if not 0 < len(name := " ".join(name.split())) <= _LONGEST_NAME:
            raise ValueError(f"a name must have between 1 and {_LONGEST_NAME} characters")
        return name


def thought_names(rater: Rater, thoughts: Sequence[Sequence[str]]) -> list[str | None]:
    """From each thought's sentences alone, so that no name tells of an outcome. None where a call failed."""
    prompts = [
        Prompt(_NAMING, {"sentences": [each[:_LONGEST_SENTENCE] for each in sentences]})
        for sentences in thoughts
    ]
    replies = rater.rate(ThoughtName, prompts, stage="Naming thoughts")
    return [None if isinstance(reply, Failure) else reply.name for reply in replies]


def recognised(rater: Rater, progress: Progress, thought: str, sentences: Sequence[str]) -> list[bool]:
    """A failed call stops the run, as a rollout with an unjudged sentence cannot be scored."""
    prompts = [Prompt(_INSTRUCTIONS + thought, {"sentence": sentence}) for sentence in sentences]
    verdicts = []
    for reply in rater.rate(ThoughtVerdict, prompts, progress=Progress(progress.stop)):
        if isinstance(reply, Failure):
            raise AnchorlabError(
                f"{rater.name} could not judge a sentence ({reply.reason}); the same command goes on"
            )
        verdicts.append(reply.expresses_it)
    return verdicts
