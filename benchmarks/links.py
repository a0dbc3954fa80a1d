"""`links` beside the plain way, in which the library embeds every sentence and the cache keeps every vector.

    python benchmarks/links.py [STUDY]

Each works on a copy of the study and an empty cache. Time is processor time, once the embedder is loaded.

On a StrategyQA trace of 13 sentences and 100 rollouts a cut, on one shared AMD EPYC core, the plain way took
143 s and 24 MB of cache. `links` took 51 s and 1.0 MB, and 1.0 s with 1% of the rollouts new. Its bfloat16
estimates were out by 0.0002 on average and 0.0017 at most. Of 9,100 matches none differed at the threshold of
0.8, 6 at a later 0.7 and 2 at 0.9. In float32 it was 1.8 times as fast as the plain way on the first example
study.
"""

import argparse
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import anchorlab
from anchorlab.apps import examples
from anchorlab.core.memo import Memo
from anchorlab.core.models import Embed, Embedder, embeddings
from anchorlab.core.outcomes import MATCHES
from anchorlab.core.study import Writer


def library(folder: Path, fingerprint: str, rough: bool) -> Embed:
    return partial(embeddings._load(folder, fingerprint).encode, normalize_embeddings=True)


def timed(name: str, study: anchorlab.Study, cache: Path) -> float:
    with Memo(cache) as memo:
        Embedder(memo, study.manifest.settings.embedder).estimates([f"This loads it for {name}."])
    began = time.process_time()
    anchorlab.links(study, cache=cache, progress=False)
    seconds = time.process_time() - began
    size = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file())
    print(f"{name}: {seconds:.1f} s, {size / 1e6:.1f} MB of cache", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default=Path(examples.__file__).parent / "studies" / "1-sisters")
    source = parser.parse_args().study
    with TemporaryDirectory() as folder:
        scratch, unmatched = Path(folder), shutil.ignore_patterns(MATCHES.file)
        plain, ours, topped = (
            anchorlab.Study(shutil.copytree(source, scratch / name, ignore=unmatched)) for name in "abc"
        )
        with (
            patch.object(Embedder, "estimates", Embedder.__call__),
            patch.object(embeddings, "_encoder", library),
        ):
            before = timed("plain", plain, scratch / "plain")
        print(f"x{before / timed('ours', ours, scratch / 'ours'):.2f}")

        rows = ours.read(MATCHES)
        with Writer.open(topped.path) as writer:
            writer.write(MATCHES, rows[rows.index % 100 > 0])
        timed("after a 1% top-up", topped, scratch / "topped")

        exact, found = (np.concatenate(each.read(MATCHES)["similarities"].tolist()) for each in (plain, ours))
        error = abs(exact - found)
        print(f"{len(rows):,} rollouts, {len(error):,} cosines")
        print(f"they differ by {error.mean():.5f} on average, and {error.max():.4f} at most")
        for threshold in (0.6, 0.7, 0.8, 0.9):
            print(f"at {threshold}, {((exact >= threshold) != (found >= threshold)).sum()} matches differ")


if __name__ == "__main__":
    main()
