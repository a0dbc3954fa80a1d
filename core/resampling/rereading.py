"""Reading stored rollouts again by today's rules, and saying where earlier ones read them otherwise.

Without the study's model, answers that must be asked for stay as they were, and so does the warning. A dry
run of `judge` does not count the rater's calls about the faithfulness tests' trials.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from ..errors import count_of
from ..models import Generation, MemoizedSubject
from ..outcomes import (
    ANSWERS,
    BRANCHES,
    ROLLOUTS,
    RULES,
    Judge,
    marked_answer,
    rollout_answer,
    salvaged_groups,
    source_answer,
    store_groups,
)
from ..outcomes.withdrawal import SIGNS
from ..progress import Progress
from ..study import Study, Writer
from ..traces import foreign_markers
from .conditions import Condition, Prefixes
from .drawing import Drawer, sampling_of

# The model with a fingerprint, or None if it cannot be had. Asked only if a rollout marks no answer.
Subjects = Callable[[str | None], MemoizedSubject | None]

# In pyarrow's regular expressions: a closed box (with braces up to three deep) or tag that holds something.
_PLAIN = r"[^{}\\]|\\."
_BOX = rf"\\boxed\{{ *(?:[^{{}}\\\s\pZ\pC]|\\.)(?:{_PLAIN}|\{{(?:{_PLAIN}|\{{(?:{_PLAIN})*\}})*\}})*\}}"
_MARK = rf"(?:{_BOX}|<answer> *\w[^<]*</answer>)"
_ENDING = 400  # characters


def read_today(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """`answer` by today's rules, and `ask` where the stored one no longer counts, so the model must say.

    The rows continue the trace from their `cut`, after their `suffix`.
    """
    trace, found = study.manifest.trace, []
    imported, prefix = trace.origin == "imported" and "source_answer" in rows, lru_cache(1)(trace.prefix)
    for row in rows.itertuples():
        answer, ask = row.answer, False
        if isinstance(row.text, str) and row.finish != "length" and study.manifest.settings.boxed:
            before = prefix(row.cut) + row.suffix
            own = rollout_answer(before, row.text, trace.thinking, trace.markers)
            unmarked = own is None and row.rules != RULES
            void = unmarked and marked_answer(
                before + row.text, trace.thinking, trace.markers, withdrawn=True
            )
            ask = bool(void) and not imported
            answer = own or (source_answer(row.source_answer) if void and imported else answer)
        found.append((answer, ask))
    return pd.DataFrame(found, rows.index, ["answer", "ask"]).astype({"answer": "str", "ask": bool})


def misread(study: Study, rows: pd.DataFrame) -> int:
    """How many of the rows today's rules would read otherwise."""
    today = read_today(study, rows := rows[rows["rules"] != RULES])
    return int((today["ask"] | (today["answer"].fillna("") != rows["answer"].fillna(""))).sum())


def reread(
    study: Study, rows: pd.DataFrame, subject: Callable[[], MemoizedSubject | None], progress: Progress
) -> pd.DataFrame:
    """Rows that need the model keep their answer and their rules if it cannot be had."""
    today = read_today(study, rows)
    rows = rows.assign(answer=today["answer"], rules=rows["rules"].where(today["ask"], RULES))
    if len(unmarked := rows[today["ask"]]) and (model := subject()):
        prefixes = Prefixes.as_read_by(model, study.manifest)
        known = {
            (Condition(prefixes, row.cut, row.suffix), place): Generation(row.text, "stop", [])
            for place, row in enumerate(unmarked.itertuples())
        }
        drawer = Drawer(model, sampling_of(study.manifest.settings), progress)
        asked = drawer.draw(list(known), "Asking for answers", known)
        columns = rows.columns.intersection(["answer", "answer_cued", "rules"])
        rows.loc[unmarked.index, columns] = asked[columns].set_axis(unmarked.index)
    return rows


def read_again(study: Study, writer: Writer, judge: Judge, subjects: Subjects, progress: Progress) -> None:
    """Rollouts and branches, whose answers are then grouped afresh."""
    held = {table: _with_suffix(study, study.read(table)) for table in (ROLLOUTS, BRANCHES) if table in study}
    subject = partial(subjects, study.manifest.model.fingerprint)
    new = {table: reread(study, rows, subject, progress) for table, rows in held.items()}
    groups = salvaged_groups(study)
    with writer.together():
        answers = [answer for rows in new.values() for answer in rows["answer"].dropna()]
        store_groups(study, writer, judge, answers, again=True)
        for table, rows in new.items():
            if not rows[["answer", "rules"]].equals(held[table][["answer", "rules"]]):
                writer.write(table, rows)
    if changed := sum((new[t]["answer"].fillna("") != held[t]["answer"].fillna("")).sum() for t in held):
        some = count_of(changed, "rollout has", "rollouts have")
        progress.note(f"{study.path}: read by today's rules, {some} another answer than before.")
    both = groups.merge(study.read(ANSWERS, ["answer", "group"]), on="answer")
    if moved := (both["group_x"] != both["group_y"]).sum():
        progress.tell(f"{study.path}: {moved:,} distinct answers are in another group than before.")


def misread_notice(count: int) -> list[str]:
    said = (
        f"{count_of(count, 'answer was', 'answers were')} read by earlier rules, which counted a box in the "
        "prefix, or one that the rollout withdrew. `anchorlab judge` reads them again, "
        "with the study's model."
    )
    return [said] * bool(count)


def misread_notices(study: Study) -> list[str]:
    files = [study.path / table.file for table in (ROLLOUTS, BRANCHES) if table in study]
    written = tuple((file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return misread_notice(_misread(study.path.resolve(), written)) + _trace_notice(study)


def _trace_notice(study: Study) -> list[str]:
    """The trace's answer is never rewritten: stored trials, hints and probes were made for that one."""
    trace = study.manifest.trace
    checked = trace.origin != "brought" and not study.manifest.settings.unmarked
    if checked and (start := foreign_markers(trace.prompt, trace.response, trace.markers)):
        return [
            f"The trace reasons in markers that were not recognised ({start!r}), so its sentences hold "
            "markup and its answers may be drafts. Do not rely on it: run it again into a new folder."
        ]
    read_from_mark = trace.answer is not None and not trace.answer_cued and trace.origin != "imported"
    if not read_from_mark or marked_answer(trace.response, trace.thinking, trace.markers):
        return []
    if trace.answer != marked_answer(trace.response, trace.thinking, trace.markers, withdrawn=True):
        return []
    return [
        "The trace's own answer was read by earlier rules, from a mark that the trace goes on to withdraw. "
        "`anchorlab judge` cannot change it: run the same command into a new folder, which reuses the cache."
    ]


@lru_cache(maxsize=4096)
def _misread(path: Path, written: tuple[tuple[int, int], ...]) -> int:
    """Only the rollouts that the rules could differ on reach Python."""
    study = Study(path)
    trace = study.manifest.trace
    if not study.manifest.settings.boxed:
        return 0
    ending = pc.utf8_slice_codeunits(pc.field("text"), -_ENDING)
    after_mark = pc.replace_substring_regex(ending, f"(?s)^.*{_MARK}", "")
    doubtful = ~pc.match_substring_regex(ending, _MARK) | pc.match_substring_regex(after_mark, SIGNS)
    if not trace.thinking:  # the prefix may hold a mark
        marked = (at for at, text in enumerate(trace.texts) if marked_answer(text, withdrawn=True))
        doubtful |= pc.field("cut") > next(marked, len(trace.texts))
    earlier = pc.field("rules").is_null() | (pc.field("rules") != RULES)
    from_mark = pc.field("answer_cued").is_null() | ~pc.field("answer_cued")
    columns = ["cut", "text", "finish", "answer", "source_answer", "rules"]
    parts = [study.read(BRANCHES, filters=earlier)]
    if len(study.read(ROLLOUTS, ["cut"], filters=earlier & from_mark)):  # else no text is read at all
        parts.append(study.read(ROLLOUTS, columns, filters=earlier & from_mark & doubtful))
    return sum(misread(study, _with_suffix(study, rows)) for rows in parts)


def _with_suffix(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    edited = "edit" in rows and len(rows)
    return rows.assign(
        suffix=list(map(study.manifest.trace.in_place, rows["cut"], rows["edit"])) if edited else ""
    )
