"""Where the trace's sentences turn up again in its rollouts. This embeds every sentence of every rollout."""

from collections.abc import Iterator

import pandas as pd

from ..defaults import THRESHOLD
from ..models import Embedder
from ..outcomes import MATCHES, ROLLOUTS, checksum
from ..progress import Progress
from ..published import split as published_split
from ..resampling import RolloutSentences, check_splitter
from ..study import Study, Writer
from ..traces import Splitter
from .matcher import Matcher


def store_matches(
    study: Study,
    writer: Writer,
    embedder: Embedder,
    progress: Progress,
    splitter: Splitter | None = None,
    threshold: float = THRESHOLD,
) -> None:
    """Per rollout, the best cosine of any of its sentences with sentence j, for each j from its cut on."""
    trace = study.manifest.trace
    wanted, counts = (study.read(table, ["cut"])["cut"].value_counts() for table in (ROLLOUTS, MATCHES))
    wanted = wanted[wanted.index < len(trace.sentences)].sort_index()
    if all(counts.get(cut) == count for cut, count in wanted.items()):
        return
    check_splitter(study, splitter)
    # Sentences are only comparable when the same splitter cut them.
    split = published_split if trace.origin == "imported" else RolloutSentences(trace, splitter).split
    # A row without a checksum is made again: it is from before the splitter's present rules.
    held = {
        (cut, index, check): row for cut, index, row, check in study.read(MATCHES).itertuples(index=False)
    }

    places, new, sentences = {}, {}, {}
    progress.start("Reading the rollouts", wanted.sum())
    for cut in wanted.index.tolist():
        progress.check()
        rollouts = study.read(ROLLOUTS, ["index", "text"], cut=cut).itertuples(index=False)
        texts = {(cut, index, checksum(text)): text for index, text in rollouts}
        places[cut] = list(texts)
        if lacking := [place for place in texts if place not in held]:
            new[cut] = lacking
            sentences[cut] = [split(trace.markers.reasoning_of(texts[place])) for place in lacking]
        progress.advance(len(texts))

    progress.start("Matching the rollouts' sentences", sum(map(len, new.values())))
    matched = Matcher(trace.texts, embedder, [THRESHOLD, threshold]).match(sentences)
    for lacking, rows in zip(new.values(), matched, strict=True):
        held |= zip(lacking, rows, strict=True)
        progress.advance(len(rows))
        progress.check()

    def parts() -> Iterator[pd.DataFrame]:
        for own in places.values():
            similarities = pd.Series([held[place] for place in own], dtype=object)
            yield pd.DataFrame(own, columns=["cut", "index", "checksum"]).assign(similarities=similarities)

    writer.write_parts(MATCHES, parts())
