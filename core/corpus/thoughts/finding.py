"""From studies to their thoughts, with one study's vectors in memory at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ... import defaults
from ...errors import AnchorlabError
from ...interventions import Meaning, centre_of
from ...limits import MAX_CHARS, MAX_ROLLOUTS, check_numbers
from ...models import Embedder
from ...outcomes import Terms
from ...progress import Progress
from ...stats import Floats
from ...study import usable
from . import examples, wording
from .clustering import SAMPLE, Sample, Vectors, cluster, sampled
from .conditions import Conditions
from .effects import LEAST, Pool
from .halves import held_out, problems_of
from .result import BY_CONDITION, COLUMNS, Thoughts
from .tallies import tally
from .written import Written, read_written

Namer = Callable[[Sequence[Sequence[str]]], list[str | None]]


@dataclass(frozen=True)
class Search:
    """What the user asked for. Creating one checks it."""

    describe: tuple[str, ...] = ()
    threshold: float = defaults.THOUGHT_THRESHOLD
    clusters: int = defaults.CLUSTERS
    rollouts: int | None = None

    def __post_init__(self) -> None:
        check_numbers(self, {"clusters": (1, 2000), "rollouts": (1, MAX_ROLLOUTS)}, "rollouts")
        if not (isinstance(self.threshold, int | float) and 0 < self.threshold < 1):
            raise AnchorlabError(f"a thought's threshold must lie between 0 and 1, not {self.threshold!r}")
        for text in self.describe:
            if not (isinstance(text, str) and 0 < len(text.strip()) <= MAX_CHARS):
                raise AnchorlabError(f"a description must have between 1 and {MAX_CHARS:,} characters")
            if text != text.encode(errors="replace").decode():
                raise AnchorlabError("a description holds half of a Unicode character")
        object.__setattr__(self, "describe", tuple(dict.fromkeys(text.strip() for text in self.describe)))


def embedder_of(conditions: Conditions) -> str:
    """The one that most of the studies were made with, whose vectors the memo store may hold."""
    names = Counter(
        each.manifest.settings.embedder or defaults.EMBEDDER for each in conditions.studies.values()
    )
    return names.most_common(1)[0][0]


def find_thoughts(
    conditions: Conditions, search: Search, embedder: Embedder, progress: Progress, namer: Namer | None = None
) -> Thoughts:
    """`embedder` should report no progress of its own."""
    studies = _planned(conditions, search)
    planned = len(studies)
    reader = _Reader(conditions, search, embedder, progress)
    if search.describe:
        typical: list[tuple[str, ...]] = [(text,) for text in search.describe]
    else:
        sample = reader.sample(studies if studies["held"].all() else studies[~studies["held"]])
        found = cluster(sample, search.clusters, search.threshold) if sample.texts else []
        typical = [tuple(sample.texts[at] for at in places) for places in found]
    meanings = [Meaning(sentences, float(search.threshold), embedder.name) for sentences in typical]
    table, by_condition = pd.DataFrame(columns=COLUMNS), pd.DataFrame(columns=BY_CONDITION)
    shown, lines = pd.DataFrame(columns=["thought", *examples.COLUMNS]), list[str]()
    if meanings:
        # From exact vectors, as a ban's are.
        vector = dict(zip(texts := list(set().union(*typical)), embedder(texts), strict=True))
        centres = np.stack([centre_of(np.stack([vector[text] for text in each])) for each in typical])
        tallies = reader.tallies(studies, centres)
        studies = studies.loc[list(tallies)]
        stacked = {
            name: np.stack([each[name] for each in tallies.values()]) for name in tallies[studies.index[0]]
        }
        pool = Pool(studies, stacked, bool(search.describe))
        judged = pool.judged()
        ids = {number: each.id for number, each in enumerate(meanings)}
        names = dict(enumerate(namer(typical) if namer else [None] * len(typical)))
        table = judged.assign(
            thought=judged.index.map(ids),
            name=[names[number] or typical[number][0] for number in judged.index],
            typical=[list(typical[number]) for number in judged.index],
            basis=judged["basis"].where(judged["problems"] > 0),
            rollouts=judged["rollouts"].astype("Int64"),
        )[COLUMNS].reset_index(drop=True)
        by_condition = pool.by_condition(judged)
        by_condition["thought"] = by_condition["thought"].map(ids)
        by_condition["name"] = by_condition["thought"].map(table.set_index("thought")["name"])
        rows = [
            (ids[number], *example)
            for number, row in judged.iterrows()
            for example in reader.examples.of(number, row["basis"], row["effect"])
        ]
        shown = pd.DataFrame(rows, columns=shown.columns)
        for each in meanings:
            each.keep(embedder.memo)
        if namer and (failed := sum(name is None for name in names.values())):
            lines += [f"The rater failed to name {failed} of the thoughts; the same command asks again."]
        if search.describe:
            seen = judged["seen_in"].sort_index()
            lines += wording.unseen(search.describe, seen.tolist(), reader.nearest, search.threshold)
    if lost := planned - len(studies):
        lines += [f"{lost} of {planned} studies are left out, as one of their tables is damaged."]
    pooled = studies[studies["pooled"]]
    terms = [Terms.read(conditions.studies[name], conditions.outcome) for name in pooled.index[:50]]
    about = wording.about(studies, terms, search.threshold, bool(search.describe), embedder.name)
    lines = conditions.notices() + wording.notices(studies, table, about, reader.counts) + lines
    return Thoughts(conditions.studies, table, by_condition[BY_CONDITION], shown, about, lines)


def _planned(conditions: Conditions, search: Search) -> pd.DataFrame:
    """The studies as a `Pool` takes them. Different outcomes are never pooled, so the commonest one is."""
    rows = conditions.rows
    rows = rows.assign(
        problem=rows["question"].map(problems_of(rows["question"])),
        size=[len(conditions.studies[name].manifest.trace.sentences) for name in rows.index],
    )
    drawn = rows["known"] == "rollouts"
    known = drawn if drawn.any() else rows["known"].notna()
    kinds = rows[known].groupby("kind", sort=False)["problem"].nunique()
    pooled = known & (rows["kind"] == (kinds.idxmax() if len(kinds) else None))
    problems = set(rows["problem"][pooled])
    if search.describe or not drawn.any() or len(problems) < 2 * LEAST:
        return rows.assign(pooled=pooled, held=True)
    held = held_out(problems) | held_out(set(rows["problem"]) - problems)
    return rows.assign(pooled=pooled, held=rows["problem"].isin(held))


class _Reader:
    def __init__(
        self, conditions: Conditions, search: Search, embedder: Embedder, progress: Progress
    ) -> None:
        self._conditions, self._search, self._embedder, self._progress = (
            conditions,
            search,
            embedder,
            progress,
        )
        self.examples, self.counts = examples.Examples(), Counter[str]()
        self.nearest: dict[int, tuple[float, str]] = {}  # to each described thought

    def sample(self, studies: pd.DataFrame) -> Sample:
        """As many sentences from each problem, however long its traces are."""
        traces = studies.groupby("problem")["size"].transform("size")
        sizes = np.ceil(SAMPLE / studies["problem"].nunique() / traces).astype(int)
        texts, vectors, problems = list[str](), list[Vectors](), list[str]()

        def add(name: str) -> None:
            written, problem = self._read(name, blind=True), studies["problem"][name]
            places, start = sampled(written, sizes[name], np.random.default_rng(int(problem, 16))), 0
            for block in self._embedder.blocks(written.texts):
                vectors.append(block[places[(start <= places) & (places < start + len(block))] - start])
                start += len(block)
            texts.extend(written.texts[at] for at in places)
            problems.extend([problem] * len(places))

        self._progress.start("Embedding and sampling the studies", len(studies))
        # In an order that does not depend on what the folders are called.
        responses = [self._conditions.studies[name].manifest.trace.response for name in studies.index]
        usable(
            [name for *_, name in sorted(zip(studies["problem"], responses, studies.index, strict=True))], add
        )
        return Sample(texts, np.concatenate(vectors or [np.empty((0, 0), np.float32)]), np.array(problems))

    def tallies(self, studies: pd.DataFrame, centres: Vectors) -> dict[str, dict[str, Floats]]:
        def of(name: str) -> dict[str, Floats]:
            written, parts = self._read(name), [np.zeros((0, len(centres)), bool)]
            for block in self._embedder.blocks(written.texts):
                cosines = block @ centres.T
                if self._search.describe:
                    self._note_nearest(cosines, written.texts[sum(map(len, parts)) :])
                parts.append(cosines >= self._search.threshold)
            found = tally(written, has := np.concatenate(parts))
            self.examples.add(name, written, has, found)
            self.counts.update(written.counts())
            return {part: each for part, each in found.items() if each.ndim == 1}

        self._progress.start("Counting thoughts in the studies", len(studies))
        return usable(studies.index, of)

    def _read(self, name: str, blind: bool = False) -> Written:
        self._progress.check()
        self._progress.advance()
        return read_written(
            self._conditions.studies[name], self._conditions.outcome, self._search.rollouts, blind
        )

    def _note_nearest(self, cosines: Vectors, texts: Sequence[str]) -> None:
        for thought, at in enumerate(cosines.argmax(0).tolist()):
            found = float(cosines[at, thought]), texts[at]
            self.nearest[thought] = max(found, self.nearest.get(thought, found))
