"""The message that puts a question to the model."""

from ..errors import AnchorlabError
from .options import options

PLACEHOLDER = "{question}"
_FREE = "{question}\n\nReason step by step, then put your final answer in \\boxed{}."
_CHOICE = "{question}\n\nReason step by step, then put the letter of your final answer in \\boxed{}."


def default_template(question: str, open_ended: bool) -> str:
    if open_ended:
        return PLACEHOLDER
    return _CHOICE if options(question) else _FREE


def fill(template: str, question: str) -> str:
    # Not str.format: templates and questions are full of LaTeX braces.
    if PLACEHOLDER not in template:
        raise AnchorlabError(f"the prompt template must contain {PLACEHOLDER}")
    return template.replace(PLACEHOLDER, question)


def question_and_template(
    message: str | None, question: str | None, template: str | None
) -> tuple[str | None, str | None]:
    """The question and template that give the message to which a brought trace responds."""
    if message is None:
        return question, template
    question = message if question is None else question
    if template is None and question.strip() in message:
        question = question.strip()
        template = message.replace(question, PLACEHOLDER, 1) if question else PLACEHOLDER
    if template is None or fill(template, question).strip() != message:
        raise AnchorlabError(
            f"the trace responds to {message[:60]!r}, which is not the question as given: "
            "leave out the question and any template, or the trace's user message"
        )
    return question, template
