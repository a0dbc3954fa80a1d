"""`make_task`, and runs whose rollouts play on in a task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._outcome import job_of
from ._session import Keywords, open_session, setup_of
from ._study import Study
from ._terminal import reporting
from .core.agents import require_inspect
from .core.errors import AnchorlabError, count_of, warn
from .core.limits import MAX_ROLLOUTS, whole_number
from .core.memo import Memo
from .core.models import Model
from .core.outcomes import EPISODES, FAILURES, episode_notices
from .core.problems import PLACEHOLDER
from .core.progress import Progress
from .core.resampling import Job, Session, Spent, described_model, run_study
from .core.study import Settings, StudiedModel, Writer, check_destination
from .core.traces import Conversation, Message, Splitter, read_context, read_conversation

if TYPE_CHECKING:
    from inspect_ai import Task

    from .core.agents.evaluation import Actor
    from .core.agents.tasks import Environment, NamedTask
    from .core.agents.turns import Quote

_NEED_A_TASK = ("chat", "task_args", "scorer", "episodes_at_once", "token_cap", "dry_run")
_ONLY_FOR_TURNS = ("token_cap", "dry_run")
_NOT_FOR_TURNS = ("turn", "answer", "template", "open_ended", "splitter", "rater")
_NOT_FOR_AN_API = ("device", "dtype", "memory_gib", "adapter", "markers", "tokenizer")


@dataclass(frozen=True)
class Played(Spent):
    new_episodes: int
    left_out: int  # of the study's episodes: those whose replay differs, or that ended in an error
    calls: int  # new turns of the subject within episodes
    tokens: int  # that those read and wrote
    capped: bool


def make_task(
    prompt: str,
    tools: Sequence[Callable[..., Any]],
    score: Callable[..., Any],
    *,
    state: Any = None,
    system: str | None = None,
    name: str | None = None,
    message_limit: int = 50,
) -> "Task":
    """An inspect_ai task in which the model is given `prompt`, and calls `tools` until it replies.

    Each episode gets a deep copy of `state`, or what `state()` returns. A tool receives it in a parameter
    named `state`, which the model does not see; its docstring and other parameters describe it to the model.
    `score` takes `state`, `messages` or both, and returns True, False or a number from 0 to 1. The outcome is
    named after it. The tools run in this process, with no sandbox.
    """
    require_inspect()
    from .core.agents.wrapping import wrapped_task

    limit = whole_number("message_limit", message_limit, 2, 10**6)
    return wrapped_task(prompt, tools, score, state, system, name, limit)


def named_task(given: Keywords) -> "NamedTask | None":
    """The only place where a task is loaded, and only from this call's own keywords."""
    if given.get("task") is None:
        _refuse(given, _NEED_A_TASK, "needs --task, the inspect_ai task that the episodes are played in")
        return None
    if given.get("chat"):
        unused = [name for name in _NOT_FOR_TURNS if name != "rater" or given.get("outcome") is None]
        _refuse(given, unused, "is for the sentences of one turn, and --chat studies whole turns")
    else:
        _refuse(given, _ONLY_FOR_TURNS, "needs --chat")
    _refuse(given, ("ray", "workers"), "cannot be used with --task: a task runs only in this process")
    for name, most in (("episodes_at_once", MAX_ROLLOUTS), ("token_cap", 10**15)):
        if given.get(name) is not None:
            whole_number(name, given[name], 1, most)
    require_inspect()
    from .core.agents.tasks import NamedTask

    return NamedTask(given["task"], given.get("task_args") or {}, given.get("scorer"))


def run_in_task(
    task: "NamedTask", given: Keywords, paid: Callable[[int], None] = lambda _: None
) -> tuple[Study, Played]:
    """With `chat`, `paid` is told the tokens of the new calls, even if the run fails."""
    folder = Path(given["out"]).expanduser()
    check_destination(folder)
    with reporting(given.get("progress", True)) as progress:
        for name in ("temperature", "top_p", "max_tokens"):
            if (own := getattr(task.task.config, name)) not in (None, given[name]):
                flag = f"--{name.replace('_', '-')}"
                progress.note(f"The run's {flag} of {given[name]} is used, and not the task's {own}.")
        if given.get("chat"):
            spent = _by_turn(task, given, folder, progress, paid)
        else:
            spent = _to_the_end(task, given, folder, progress)
    return Study(folder), spent


def run_each_in_task(task: "NamedTask", given: Keywords, traces: Mapping[Path, Any]) -> list[dict[str, Any]]:
    """A row for each study's folder. They are made in turn, with one model and one cap for them all."""
    rows: list[dict[str, Any]] = []
    paid: list[int] = []
    given, cap, capped = _with_one_model(given), given.get("token_cap"), False
    with reporting(given.get("progress", True)) as progress:
        if given.get("chat") and len(traces) > 1:
            quotes = []
            for folder, trace in traces.items():
                with suppress(AnchorlabError):  # its own run will say why
                    quotes.append(_quote(task, {**given, "trace": trace}, folder, progress))
            if any(quote.episodes for quote in quotes):
                progress.tell(f"In all, {_summed(quotes)}")
        for number, (folder, trace) in enumerate(traces.items(), 1):
            row: dict[str, Any] = {"id": folder.name, "status": "capped"}
            before = sum(paid)
            left = None if cap is None else cap - before
            if not (capped := capped or (left is not None and left <= 0)):
                progress.start(f"Sample {number} of {len(traces)} ({folder.name})")
                own = {"trace": trace, "out": folder, "token_cap": left, "progress": progress}
                try:
                    spent = asdict(run_in_task(task, {**given, **own}, paid.append)[1])
                    capped = spent.pop("capped")
                    row |= {"status": "capped" if capped else "done", "study": str(folder), **spent}
                except AnchorlabError as error:
                    progress.note(f"Sample {folder.name} failed: {error}")
                    row |= {"status": "failed", "error": str(error), "tokens": sum(paid) - before}
            rows.append(row)
        if waiting := sum(row["status"] == "capped" for row in rows):
            progress.note(
                f"The cap on tokens leaves {waiting} of {len(rows)} samples unfinished. "
                "The same command goes on."
            )
    return rows


def quoted_calls(task: "NamedTask", given: Keywords, traces: Mapping[Path, Any]) -> int:
    """About how many calls a run with `chat` would make. It makes none, runs no tool and writes no study."""
    if any(trace is None for trace in traces.values()):
        raise AnchorlabError(
            "--dry-run counts calls by the length of a recorded episode, so it needs --trace"
        )
    given = _with_one_model(given)
    with reporting(given.get("progress", True)) as progress:
        quotes = [_quote(task, {**given, "trace": trace}, out, progress) for out, trace in traces.items()]
        progress.tell(str(total := _summed(quotes)))
    return total.calls


def _quote(task: "NamedTask", given: Keywords, folder: Path, progress: Progress) -> "Quote":
    from .core.agents.turns import existing_study, quote

    with _turn_study(task, given, progress) as (job, manifest, player):
        return quote(job, existing_study(folder, manifest), player)


def _summed(quotes: Sequence["Quote"]) -> "Quote":
    from .core.agents.turns import Quote

    return Quote(*map(sum, zip(*quotes, strict=True)))


def _to_the_end(task: "NamedTask", given: Keywords, folder: Path, progress: Progress) -> Played:
    from .core.agents.local import LocalActor
    from .core.agents.playing_on import PlayingOn

    width, made = given.get("episodes_at_once"), []
    sampling = Job.given({**given, "question": "?", "trace": None, "turn": None, "answer": None}).sampling
    setup = setup_of(Model.given(given["model"], given), given)
    with open_session(setup, progress) as session:
        if not _has_messages(given):
            complete = _with_first_episode if given["trace"] is None else _with_tools
            actor = LocalActor(session.subject, sampling, progress, width)
            given = complete(task, given, actor, session.subject.memo, progress)
        job = job_of(given)
        if job.conversation is None:  # one exchange without tools
            job = replace(job, conversation=_recorded(given), turn=0, template=PLACEHOLDER)
        environment = task.environment(job.conversation, _sample_id(given))
        job = replace(job, open_ended=not (job.actions or job.reference), **_task_settings(environment))

        def extend(study: Any, writer: Writer, session: Session, splitter: Splitter | None) -> PlayingOn:
            made.append(PlayingOn(study, writer, session, splitter, environment, width))
            return made[0]

        spent = run_study(session, folder, job, extend)
    return _played(spent, made[0].player, folder, False, progress)


def _by_turn(
    task: "NamedTask", given: Keywords, folder: Path, progress: Progress, paid: Callable[[int], None]
) -> Played:
    from .core.agents.chat import ChatActor
    from .core.agents.turns import existing_study, quote, score_notice, study_turns

    with _turn_study(task, given, progress) as (job, manifest, player):
        actor, quoted = player.actor, quote(job, existing_study(folder, manifest), player)
        if quoted.episodes:
            if isinstance(actor, ChatActor):
                actor.check_key()
            progress.tell(str(quoted))
            if not job.search and (offer := quoted.offer()):
                progress.tell(offer)
        try:
            total, capped = study_turns(folder, job, manifest, player, progress)
        finally:
            paid(actor.tokens)
    if notice := score_notice(Study(folder)):
        progress.note(notice)
    if actor.calls:
        progress.tell(f"Made {count_of(actor.calls, 'call')}, of {actor.tokens:,} tokens.")
    if isinstance(actor, ChatActor) and actor.dropped:
        progress.note(f"Reasoning that {manifest.model.name} cannot take back was left out of its context.")
    spent = Spent(player.played, max(total - player.played, 0), actor.written)
    return _played(spent, player, folder, capped, progress)


@contextmanager
def _turn_study(task: "NamedTask", given: Keywords, progress: Progress) -> Iterator[tuple[Job, Any, Any]]:
    from .core.agents.player import Player
    from .core.agents.turns import turn_manifest

    if _has_messages(given):
        raise AnchorlabError("--chat studies the turns of a conversation: give it as the trace")
    job = job_of({**given, "question": "?", "trace": None, "system": None, "open_ended": True})
    with _subject(given, job, progress) as (actor, model, memo, own):
        if given["trace"] is None:
            given = _with_first_episode(task, given, actor, memo, progress)
        conversation = _recorded(given)
        conversation.check_usable()
        warn(*(f"Left out of the trace: {name[:60]}." for name in conversation.unread[:12]))
        environment = task.environment(conversation, _sample_id(given))
        first = {role: _first(conversation, role) for role in ("system", "user")}
        job = replace(job, question=first["user"] or environment.task.name, conversation=conversation)
        sampled = {
            name: getattr(job.sampling, name) for name in ("temperature", "top_p", "max_tokens", "seed")
        }
        own |= {"chat": True, "open_ended": True, "system": first["system"]}
        settings = Settings(**sampled, **own, **_task_settings(environment))
        player = Player(environment, conversation, actor, memo, progress, given.get("token_cap"))
        yield job, turn_manifest(job, model, settings), player


@contextmanager
def _subject(
    given: Keywords, job: Job, progress: Progress
) -> Iterator[tuple["Actor", StudiedModel, Memo, dict[str, Any]]]:
    """A chat API, or else a local model, with the settings that are its own."""
    from .core.agents.chat import ChatActor
    from .core.agents.local import LocalActor

    name, width = given["model"], given.get("episodes_at_once")
    is_vendors = _is_vendors(name)
    model = Model.given(name, {**given, "concurrency": None} if is_vendors else given)
    with Memo(given.get("cache")) as memo:
        if is_vendors or model.base_url is not None:
            _refuse(vars(model), _NOT_FOR_AN_API, "means nothing to a chat API: leave it out")
            options, width = (
                dict(model.template_options or {}),
                width or model.concurrency or given.get("concurrency"),
            )
            width = width if width is None else whole_number("concurrency", width, 1, MAX_ROLLOUTS)
            api = ChatActor(str(model.weights), model.base_url, job.sampling, options, memo, width)
            yield api, api.studied, memo, {"template_options": options}
            return
        with model.open(memo) as subject:
            own = {"template_options": subject.template_options, "unmarked": subject.unmarked}
            actor = LocalActor(subject, job.sampling, progress, width)
            yield actor, described_model(subject, progress), subject.memo, own


def _is_vendors(model: object) -> bool:
    from .core.agents.chat import VENDORS

    return isinstance(model, str) and model.partition("/")[0] in VENDORS and not Path(model).exists()


def _with_one_model(given: Keywords) -> Keywords:
    """So that several studies load its weights once."""
    if given.get("chat") and _is_vendors(given["model"]):
        return given
    model = Model.given(given["model"], given)
    return {**given, **dict.fromkeys(each.name for each in fields(Model)), "model": model}


def _with_first_episode(
    task: "NamedTask", given: Keywords, actor: "Actor", memo: Memo, progress: Progress
) -> Keywords:
    from .core.agents.player import Player
    from .core.agents.turns import first_episode

    _refuse(given, ("system",), "cannot be used with a task, which has its own prompts")
    asked = None if given["question"] is None else read_context(given["question"])
    environment = task.environment(asked, _sample_id(given))
    player = Player(environment, Conversation(messages=()), actor, memo, progress, given.get("token_cap"))
    return {**given, "question": None, "trace": first_episode(player), "sample": environment.sample.id}


def _with_tools(
    task: "NamedTask", given: Keywords, actor: "Actor", memo: Memo, progress: Progress
) -> Keywords:
    """A record without tool definitions gets the task's, as the later turns of its episodes will."""
    from .core.agents.player import Player

    conversation = _recorded(given)
    if conversation.tools or not conversation.turns:
        return given
    context = conversation.before(len(conversation.turns) - 1 if given["turn"] is None else given["turn"])
    environment = task.environment(conversation, _sample_id(given))
    if not (tools := Player(environment, context, actor, memo, progress).tools_offered()):
        return given
    progress.tell("The trace holds no tool definitions, so the task's are used.")
    return {**given, "trace": conversation.model_copy(update={"tools": tools})}


def _recorded(given: Keywords) -> Conversation:
    """All of the trace, with the question and the system prompt if those were given beside it."""
    conversation = read_conversation(given["trace"])
    for role, text in (("user", given["question"]), ("system", given.get("system"))):
        if text is not None and (held := _first(conversation, role)) != text.strip():
            if held is not None:
                raise AnchorlabError(f"the trace has a {role} message that differs from the one given")
            messages = (Message.model_validate({"role": role, "content": text}), *conversation.messages)
            conversation = conversation.model_copy(update={"messages": messages})
    return conversation


def _first(conversation: Conversation, role: str) -> str | None:
    return next((each.content.strip() for each in conversation.messages if each.role == role), None)


def _sample_id(given: Keywords) -> str | None:
    return None if given.get("sample") is None else str(given["sample"])


def _has_messages(given: Keywords) -> bool:
    return not (given["question"] is None or isinstance(given["question"], str))


def _task_settings(environment: "Environment") -> dict[str, Any]:
    return {
        "task": environment.task.name,
        "task_fingerprint": environment.fingerprint,
        "scorer": environment.scorer,
    }


def _played(spent: Spent, player: Any, folder: Path, capped: bool, progress: Progress) -> Played:
    study = Study(folder)
    for notice in episode_notices(study):
        progress.note(notice)
    left_out = int(study.read(EPISODES, ["status"])["status"].isin(FAILURES).sum())
    own = player.played, left_out, player.actor.calls, player.actor.tokens, capped
    return Played(spent.new_rollouts, spent.cached_rollouts, spent.generated_tokens, *own)


def _refuse(given: Keywords, names: Sequence[str], reason: str) -> None:
    for name in names:
        if (value := given.get(name)) is not None and value is not False:
            flag = "task-arg" if name == "task_args" else name.replace("_", "-")
            raise AnchorlabError(f"--{flag} {reason}")
