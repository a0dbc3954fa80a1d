"""The last result for some studies, kept in the memo store for those who must not start a model."""

import json
from dataclasses import astuple
from io import BytesIO

import pandas as pd
from diskcache.core import DBNAME

from ...errors import AnchorlabError, Unavailable
from ...memo import Memo, memo_folder, memo_key
from ...outcomes import ANSWERS, EPISODES, OUTCOMES, ROLLOUTS, SEARCH
from ...published import PUBLISHED_REPLACEMENTS, PUBLISHED_SCORES
from ...study import CORRECTIONS, MANIFEST, Location
from .conditions import Conditions
from .finding import Search
from .result import Thoughts

_RULES = 1  # to be raised when the same studies would give another result
_READ = (ROLLOUTS, ANSWERS, OUTCOMES, EPISODES, CORRECTIONS, SEARCH, PUBLISHED_REPLACEMENTS, PUBLISHED_SCORES)
_TABLES = ("table", "by_condition", "examples")


def result_key(conditions: Conditions, search: Search) -> str:
    """Files are told by size and time, as reading them all is most of what finding the thoughts costs."""
    stamps = {}
    for name, study in conditions.studies.items():
        files = [study.path / file for file in (MANIFEST, *(table.file for table in _READ))]
        stats = {file.name: file.stat() for file in files if file.exists()}
        stamps[name] = {file: [stat.st_size, stat.st_mtime_ns] for file, stat in stats.items()}
    asked = [conditions.labels, conditions.outcome, astuple(search)]
    return memo_key("thoughts", "", rules=_RULES, studies=stamps, asked=asked)


def store_thoughts(found: Thoughts, key: str, memo: Memo) -> None:
    tables = {f"{key}.{name}": getattr(found, name)().to_parquet() for name in _TABLES}
    memo.set_bytes(tables | {key: json.dumps([found.about, found.notices()]).encode()})


def stored_thoughts(conditions: Conditions, search: Search, cache: Location | None) -> Thoughts:
    """It needs neither the embedder nor scikit-learn, and makes no cache where there is none."""
    key, held = result_key(conditions, search), list[bytes | None]()
    if (memo_folder(cache) / DBNAME).exists():
        try:
            with Memo(cache) as memo:
                held = [memo.get_bytes(each) for each in (key, *(f"{key}.{name}" for name in _TABLES))]
        except AnchorlabError as error:
            raise Unavailable(str(error)) from error
    if len(parts := list(filter(None, held))) <= len(_TABLES):
        raise Unavailable(
            "no thoughts are stored for these studies as they are now: "
            "run `anchorlab corpus DIR --table thoughts`"
        )
    table, by_condition, examples = (pd.read_parquet(BytesIO(part)) for part in parts[1:])
    table["typical"] = table["typical"].map(list)
    return Thoughts(conditions.studies, table, by_condition, examples, *json.loads(parts[0]))
