"""A study as it would be under another system prompt, question or model, with the same sentences."""

from ..errors import Unavailable
from ..models import MemoizedSubject
from ..problems import default_template, fill, preamble
from ..resampling import Session, described_model, reworded, with_call_marker
from ..study import Manifest
from ..traces import THINK, Conversation, Message, Sentence, Trace
from .plan import Plan


def transplanted(manifest: Manifest, plan: Plan, session: Session) -> Manifest:
    subject, trace, settings = session.subject, manifest.trace, manifest.settings
    question = plan.question or manifest.question
    system = settings.system if plan.system is None else plan.system or None
    context = manifest.context and _changed(manifest.context, manifest.question, plan)
    origin = "brought"
    if context:
        prompt, notices = subject.prompt_of(context, trace.date)
        for notice in notices:
            session.progress.note(notice)
    elif plan.system is None and plan.model is None:
        prompt, origin = reworded(trace.prompt, manifest.question, question), trace.origin
    else:
        template = settings.template or default_template(manifest.question, settings.open_ended)
        message = preamble(settings.reasoning) + fill(template, question)
        prompt = subject.render(message, system)
        if trace.date and subject.date:  # conditions that are compared share a day
            prompt = subject.prompt_of(Conversation.asking(message, system), trace.date).prompt
    if prompt == trace.prompt and plan.model is None:
        raise Unavailable(
            "the transplant has the study's own prompt and model, so there is nothing to compare"
        )
    refitted = _refitted(trace, prompt, subject, plan.model is None).model_copy(update={"origin": origin})
    if trace.thinking and not refitted.thinking:
        session.progress.note(
            "The model does not think under the other prompt, so the sentences begin its reply."
        )
    own = {"system": system, "template_options": subject.template_options}
    return manifest.model_copy(
        update={
            "question": question,
            "reference": manifest.target,
            "model": described_model(subject, session.progress),
            "settings": settings.model_copy(update=own),
            "trace": refitted,
            "conversation": context,
            "turn": None,
        }
    )


def _refitted(trace: Trace, prompt: str, subject: MemoizedSubject, same_model: bool) -> Trace:
    """The sentences in the subject's markers, or as its reply if it does not think under this prompt."""
    first, markers, calls = trace.sentences[0].start, trace.markers, trace.calls
    opening, text = trace.prefix(0), trace.response[first : trace.sentences[-1].end]
    opens_alike = all(ends(prompt) == ends(trace.prompt) for ends in (markers.opened_by, markers.closed_by))
    if prompt != trace.prompt and not (same_model and opens_alike):
        markers, calls = subject.markers, calls and subject.calls
        thinks = (same_model or subject.layout.markers or subject.given_markers) and not markers.closed_by(
            prompt
        )
        fitted = markers.fit(prompt, THINK.opening * bool(thinks and trace.thinking) + "x")
        opening = fitted.removesuffix("x")
        markers = with_call_marker(markers, calls, prompt, fitted)
    shift = len(opening) - first
    return Trace(
        prompt=prompt,
        response=opening + text,
        sentences=tuple(Sentence(start=each.start + shift, end=each.end + shift) for each in trace.sentences),
        origin="brought",
        answer=trace.answer,
        markers=markers,
        calls=calls,
        date=trace.date,
    )


def _changed(context: Conversation, question: str, plan: Plan) -> Conversation:
    messages = list(context.messages)
    if plan.question:
        asking = [at for at, each in enumerate(messages) if each.role == "user" and question in each.content]
        if not asking:
            raise Unavailable("the question is not in the conversation, so it cannot be changed")
        content = reworded(messages[asking[0]].content, question, plan.question)
        messages[asking[0]] = messages[asking[0]].model_copy(update={"content": content})
    if plan.system is not None:
        opened = messages[0].role == "system"
        messages[:opened] = [Message(role="system", content=plan.system)] * bool(plan.system)
    return context.model_copy(update={"messages": tuple(messages)})
