"""A study whose sentences are the turns of a conversation. At cut i, the first i turns are replayed.

The counterfactual score compares only with episodes whose first turn makes other calls or gives another
reply, so no embedder is used.
"""

import json
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..defaults import SEARCH
from ..errors import AnchorlabError, count_of
from ..limits import MAX_SENTENCES
from ..outcomes import EPISODES, ROLLOUTS, STOPPED, checksum, planned_places, search_rounds
from ..progress import Progress
from ..resampling import Job, Place, check_run_size, check_same, even_places, search_offer, spend
from ..study import MANIFEST, Manifest, Settings, StudiedModel, Study, Table, Writer
from ..traces import Conversation, Message, Sentence, Trace
from .episode import Result, Start
from .messages import rough_tokens, turn_text
from .player import CapReached, Player
from .scores import flattened
from .storing import settled, store_episodes, store_scores


class Quote(NamedTuple):
    """If every episode is as long as the rest of the record."""

    episodes: int
    calls: int
    tokens: int

    def offer(self) -> str | None:
        share = SEARCH / max(self.episodes, 1)
        tokens = float(f"{self.tokens * share:.2g}")
        return search_offer(self.episodes, f"about {self.calls * share:,.0f} calls and {tokens:,.0f} tokens")

    def __str__(self) -> str:
        return (
            f"{count_of(self.episodes, 'episode')} to play: about {count_of(self.calls, 'call')} and "
            f"{float(f'{self.tokens:.2g}'):,.0f} tokens, if each is as long as the rest of the record."
        )


class Turns:
    """What a budget is spent through."""

    def __init__(self, study: Study, writer: Writer, player: Player, progress: Progress) -> None:
        self.study, self.writer, self.progress, self._player = study, writer, progress, player
        self._done = _held(study)
        player.proven = any(cut < len(player.record.places) for cut, _ in self._done)

    def missing(self, table: Table, wanted: set[Place]) -> set[Place]:
        return wanted - self._done

    def top_up(self, wanted: set[Place], stage: str = "Playing", forced: bool = True) -> None:
        played: list[tuple[Start, Result]] = []
        try:
            for wave in self._player.play(_starts(self.missing(ROLLOUTS, wanted)), stage):
                played += wave
        finally:
            self._done |= {(start.cut, start.number) for start, _ in played}
            self._store(played)
            store_scores(self.study, self.writer, self.progress)

    def report_refusals(self) -> None:
        pass

    def _store(self, played: Sequence[tuple[Start, Result]]) -> None:
        if not played:
            return
        rows = pd.DataFrame([self._row(*each) for each in played])
        every = pd.concat([self.study.read(ROLLOUTS), rows]).drop_duplicates(["cut", "index"], keep="last")
        checked = [(*each, checksum(text)) for each, text in zip(played, rows["text"], strict=True)]
        with self.writer.together():
            self.writer.write(ROLLOUTS, every.sort_values(["cut", "index"]))
            store_episodes(self.study, self.writer, checked)

    def _row(self, start: Start, result: Result) -> dict[str, object]:
        record, own = self._player.record, [each for each in result.messages if each.role == "assistant"]
        similarity = None
        if own and start.cut < len(record.places):
            similarity = float(_deed(own[0]) == _deed(record.conversation.messages[record.places[start.cut]]))
        return {
            "cut": start.cut,
            "index": start.number,
            "text": "\n\n".join(map(turn_text, own)),
            "finish": "length" if result.status in STOPPED else "stop",
            "num_tokens": result.written,
            "replacement": turn_text(own[0]) if own else "",
            "similarity": similarity,
        }


def turn_manifest(job: Job, model: StudiedModel, settings: Settings) -> Manifest:
    assert job.conversation is not None
    turns = [message for message in job.conversation.messages if message.role == "assistant"]
    if not 0 < len(turns) <= MAX_SENTENCES:
        raise AnchorlabError(
            f"--chat needs 1 to {MAX_SENTENCES:,} assistant turns, and the trace has {len(turns):,}"
        )
    texts = [f"{turn_text(turn)}\n\n" for turn in turns]
    bounds = pairwise([0, *accumulate(map(len, texts))])
    sentences = tuple(Sentence(start=start, end=end) for start, end in bounds)
    trace = Trace(prompt="", response="".join(texts), sentences=sentences, origin="brought")
    check_run_size(job, trace.num_cuts)
    return Manifest(
        format=2,
        question=job.question,
        model=model,
        settings=settings,
        trace=trace,
        conversation=job.conversation,
    )


def existing_study(out: Path, manifest: Manifest) -> Study | None:
    if not (out / MANIFEST).exists():
        return None
    held = (study := Study(out)).manifest
    asked: dict[str, Any] = {
        "chat": (held.settings.chat, True),
        "conversation": (held.conversation, manifest.conversation),
        "base URL": tuple(model.server and model.server.url for model in (held.model, manifest.model)),
        "model": tuple((model.fingerprint, model.dtype) for model in (held.model, manifest.model)),
    }
    check_same(study, asked, manifest.settings)
    return study


def quote(job: Job, study: Study | None, player: Player) -> Quote:
    """A budget or a search is taken to be spent in full, and spread evenly."""
    record, held = player.record, _held(study) if study else set()
    cuts = len(record.places) + 1
    chosen = sorted(cut for cut, _ in even_places(cuts, 1, job.sentences))
    if job.search:  # its rollouts come on top of those that it finds there
        planned = search_rounds(study, job.outcome or player.environment.scorer) if study else None
        spent = 0 if planned is None else len(held & planned_places(planned))
        first = max((index + 1 for _, index in held), default=0) * len(chosen)
        numbers = range(first, first + job.search - spent)
    else:
        numbers = range(job.budget or (job.rollouts or 0) * len(chosen))
    places = [(chosen[number % len(chosen)], number // len(chosen)) for number in numbers]
    missing = [place for place in places if place not in held][
        : max(job.budget - len(held), 0) if job.budget else None
    ]
    new = [start.cut for start in _starts(set(missing)) if player.stored(start) is None]
    # Each call reads the tools' definitions, and all that came before it.
    tools = rough_tokens(Message(role="system", content=repr(record.conversation.tools)))
    later = [0, *accumulate(tools + record.sizes[place + 1] for place in reversed(record.places))]
    return Quote(len(new), sum(cuts - 1 - cut for cut in new), sum(later[cuts - 1 - cut] for cut in new))


def study_turns(
    out: Path, job: Job, manifest: Manifest, player: Player, progress: Progress
) -> tuple[int, bool]:
    """Returns how many rollouts the run is made of, and whether the cap on tokens stopped it."""
    with Writer.open(out) as writer:
        turns = Turns(existing_study(out, manifest) or writer.create(manifest), writer, player, progress)
        try:
            return spend(turns, job, player.memo), False
        except CapReached as reached:
            count = len(turns.study.read(EPISODES, ["cut"]))
            progress.note(
                f"Stopped at the cap on tokens, with {player.actor.tokens:,} spent and "
                f"{count_of(count, 'episode')} in the study. The same command goes on. {reached}".strip()
            )
            return count, True


def score_notice(study: Study) -> str | None:
    """Replaying every turn should end with the log's score. If not, something unseen differs."""
    manifest, name = study.manifest, str(study.manifest.settings.scorer)
    logged = manifest.conversation and manifest.conversation.sample
    last = len(manifest.trace.sentences)
    if logged and (study.read(ROLLOUTS, ["text"], cut=last)["text"] != "").any():
        return (
            "The task goes on after the log's last turn. If a limit that was given to `inspect eval` ended "
            "that episode, give the task the same limit, or these episodes are longer than it could be."
        )
    rows = study.read(EPISODES, ["cut", "status", "scores"], cut=last)
    replayed = [flattened(json.loads(text)).get(name) for text in rows["scores"][rows["status"] == "scored"]]
    recorded = flattened(logged.scores).get(name) if logged else None
    if recorded is None or not replayed or recorded in replayed:
        return None
    return (
        f"The whole record, replayed, scores {replayed[0]!r:.30} where the log has {recorded!r:.30}: "
        "the scorer, or something that it reads, is not as it was."
    )


def _held(study: Study) -> set[Place]:
    rollouts = set(study.read(ROLLOUTS, ["cut", "index"]).itertuples(index=False, name=None))
    return rollouts & {(cut, index) for _, cut, index in settled(study)}


def _starts(places: set[Place]) -> list[Start]:
    """Index by index, so that a run which is stopped has treated all cuts alike."""
    return [Start(ROLLOUTS.name, cut, index, cut) for cut, index in sorted(places, key=lambda at: at[::-1])]


def _deed(turn: Message) -> object:
    """Two turns do the same if they make the same calls, or else give the same reply."""
    return [(call.name, call.arguments, call.malformed) for call in turn.calls] or turn.content.split()


def first_episode(player: Player) -> Conversation:
    """Where the user brings no conversation, the subject plays one."""
    try:
        [[(_, result)]] = player.play([Start("trace", 0, 0, 0)], "Playing the episode to study")
    except CapReached:
        raise AnchorlabError("the cap on tokens was reached in the episode to study: raise it") from None
    if result.status == "cut off":
        raise AnchorlabError(f"the episode to study was cut off, as {result.detail}: raise max-tokens")
    return Conversation(messages=result.messages, tools=result.tools)
