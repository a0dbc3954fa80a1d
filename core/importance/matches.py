"""Where the trace's sentences turn up again in its rollouts. This embeds every sentence of every rollout."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..models import Embed
from ..outcomes import MATCHES, ROLLOUTS, checksum
from ..progress import Progress
from ..published import split as published_split
from ..resampling import RolloutSentences, check_splitter
from ..study import Study, Writer
from ..traces import Splitter


def store_matches(
    study: Study, writer: Writer, embed: Embed, progress: Progress, splitter: Splitter | None = None
) -> None:
    """Per rollout, the best cosine of any of its sentences with sentence j, for each j from its cut on."""
    trace = study.manifest.trace
    wanted, held = (study.read(table, ["cut"])["cut"].value_counts() for table in (ROLLOUTS, MATCHES))
    wanted = wanted[wanted.index < len(trace.sentences)].sort_index()
    if all(held.get(cut) == count for cut, count in wanted.items()):
        return
    check_splitter(study, splitter)
    # Sentences are only comparable when the same splitter cut them.
    split = published_split if trace.origin == "imported" else RolloutSentences(trace, splitter).split

    def parts() -> Iterator[pd.DataFrame]:
        originals = embed(trace.texts)  # [sentences, dimensions]
        progress.start("Matching the rollouts' sentences", wanted.sum())
        for cut in wanted.index:
            progress.check()
            rollouts = study.read(ROLLOUTS, ["cut", "index", "text"], cut=cut)
            rollouts["checksum"] = rollouts["text"].map(checksum)
            pieces = [split(trace.markers.reasoning_of(text)) for text in rollouts.pop("text")]
            row_of = {
                text: row for row, text in enumerate(dict.fromkeys(t for piece in pieces for t in piece))
            }
            vectors = embed(list(row_of)) if row_of else originals[:0]
            cosines = vectors @ originals[cut:].T  # [distinct sentences, sentences from the cut on]
            for j, text in enumerate(trace.texts[cut:]):  # rounding must not part a sentence from itself
                if text in row_of:
                    cosines[row_of[text], j] = 1
            best = [
                cosines[[row_of[text] for text in piece]].max(0, initial=np.float32(-1)) for piece in pieces
            ]
            yield rollouts.assign(similarities=pd.Series(best, dtype=object))
            progress.advance(len(rollouts))

    writer.write_parts(MATCHES, parts())
