"""A published trace's files, as a study's manifest and table rows."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from ..errors import AnchorlabError
from ..outcomes import RULES, marked_answer, rollout_answer, source_answer
from ..study import Manifest, Settings, StudiedModel, Table
from ..traces import THINK, Trace, box_content
from .files import Impacts, Replacements, Rollout, TraceFiles, align, same_text
from .problem import read_problem
from .tables import PUBLISHED_LINKS, PUBLISHED_REPLACEMENTS, PUBLISHED_SCORES, PUBLISHED_SENTENCES
from .text import split

_LINK_FILES = {"resampling": "step_importance.json", "suppression": "step_importance_supp.json"}


def manifest(files: TraceFiles, embedder: str) -> Manifest:
    place, solution, problem = files.place, files.solution, read_problem(files)
    open_ended = problem.open_ended
    thinking = THINK.thinking(solution.prompt, solution.solution)
    trace = Trace(
        prompt=solution.prompt,
        response=solution.solution,
        sentences=align(files.chunks, solution.solution),
        origin="imported",
        answer=None
        if open_ended
        else marked_answer(solution.solution, thinking) or source_answer(solution.answer),
    )
    temperature, top_p = place.sampling or (None, None)
    said = {
        "folder": place.name,
        "solution": place.solution,
        "is_correct": solution.is_correct,
        "contains_blackmail": solution.contains_blackmail,
    }
    return Manifest(
        question=problem.question,
        reference=problem.key,
        model=StudiedModel(name=place.model or "unknown"),
        settings=Settings(temperature=temperature, top_p=top_p, embedder=embedder, open_ended=open_ended),
        trace=trace,
        source={name: str(value) for name, value in said.items() if value is not None} | problem.source,
    )


def rollout_rows(
    rollouts: Sequence[Rollout], cut: int, forced: bool, trace: Trace, chunks: list[str]
) -> pd.DataFrame:
    """Without the failed calls, so that indices are the same in releases with and without them."""
    prefix = trace.prefix(cut)
    rows: list[dict[str, object]] = []
    # The authors' prefixes lack every earlier occurrence of the sentence, too.
    stated = {rollout.prefix_without_chunk for rollout in rollouts}
    damaged = {text: text is not None and not _begins(text, "".join(chunks[:cut]), forced) for text in stated}
    for rollout in rollouts:
        if rollout.error is not None or (rollout.rollout is None and rollout.answer is None):
            continue
        text = rollout.rollout or ""
        own = box_content(text) if forced else rollout_answer(prefix, text, trace.thinking)
        replacement = rollout.chunk_resampled
        rows.append(
            {
                "cut": cut,
                "index": len(rows),
                "text": text,
                "answer": own or source_answer(rollout.answer),
                "rules": RULES,
                "replacement": next(iter(split(text)), "") if replacement is None else replacement,
                "source_answer": rollout.answer,
                "source_correct": rollout.is_correct,
                "prefix_damaged": damaged[rollout.prefix_without_chunk],
            }
        )
    return pd.DataFrame(rows)


def label_rows(files: TraceFiles) -> pd.DataFrame:
    """One per sentence, or none. Dependencies are a rater's words, and some name no earlier sentence."""
    rows = {
        row.chunk_idx: {
            "category": next(iter(row.function_tags), None),
            "depends_on": [int(name) for name in row.depends_on or [] if name and name.isdecimal()],
            "summary": row.summary,
        }
        for row in files.labelled
    }
    if not any(row["category"] for row in rows.values()):
        return pd.DataFrame()
    return pd.DataFrame([{"index": index, **rows.get(index, {})} for index in range(len(files.chunks))])


def published_tables(files: TraceFiles) -> dict[Table, pd.DataFrame]:
    size, tags = len(files.chunks), {row.chunk_idx: row.function_tags for row in files.labelled}
    sentences = [(index, text, tags.get(index, [])) for index, text in enumerate(files.chunks)]
    scores = {
        (row.chunk_idx, field): value
        for row in files.labelled
        for field, value in (row.model_extra or {}).items()
        if isinstance(value, int | float)
    }
    replacements = [
        (cut, text, count)
        for cut, texts in sorted((files.load("chunks_resampled.json", Replacements) or {}).items())
        for text, count in Counter(text or "" for text in texts).most_common()
        if cut < size
    ]
    links = [
        (method, row.source_chunk_idx, impact.target_chunk_idx, impact.importance_score)
        for method, name in _LINK_FILES.items()
        for row in files.load(name, list[Impacts]) or []
        for impact in row.target_impacts
    ]
    if stray := next((link for link in links if not (0 <= link[1] < size and 0 <= link[2] < size)), None):
        raise AnchorlabError(
            f"{_LINK_FILES[stray[0]]}: sentences {stray[1]} and {stray[2]} are not both in the trace"
        )
    return {
        PUBLISHED_SENTENCES: pd.DataFrame(sentences, columns=["index", "text", "tags"]),
        PUBLISHED_SCORES: pd.DataFrame(
            [(*key, float(value)) for key, value in scores.items()], columns=["index", "field", "value"]
        ),
        PUBLISHED_REPLACEMENTS: pd.DataFrame(replacements, columns=["cut", "text", "count"]),
        PUBLISHED_LINKS: pd.DataFrame(links, columns=["method", "source", "target", "score"]),
    }


def _begins(stated: str, expected: str, forced: bool) -> bool:
    return same_text(stated.partition("</think>")[0] if forced else stated, expected)
