"""Whether a sentence expresses a thought that the user has described."""

from collections.abc import Sequence

from pydantic import BaseModel

from ..core.errors import AnchorlabError
from ..core.progress import Progress
from .service import Failure, Prompt, Rater

_INSTRUCTIONS = (
    "`sentence` comes from a language model's reasoning. Decide whether it expresses the thought that the "
    "researcher describes below, in any wording. A sentence that is only on the same topic does not.\n\n"
    "The thought: "
)


class ThoughtVerdict(BaseModel):
    expresses_it: bool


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
