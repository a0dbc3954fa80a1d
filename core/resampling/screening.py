"""One problem of a file: whether the model solves it only some of the time, and if so its study."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd

from ..credit import OutOfCredit
from ..errors import AnchorlabError, first_line, warn
from ..outcomes import grouped, unanswered
from ..progress import Cancelled
from ..stats import named, pooled_rate
from ..study import MANIFEST, Study
from .conditions import Condition, Prefixes
from .drawing import Drawer
from .job import Job
from .running import Spent, check_read_alike, run_study
from .session import Session, follow_move

KEPT = (0.25, 0.75)  # a problem that is always or never solved has no anchors to find
_COUNTS = [each.name for each in fields(Spent)]
_SCREENING = ["solve_rate_low", "solve_rate_high", "cut_off", "empty", "rests_on_cut_off"]


def screen(session: Session, job: Job, attempts: int) -> dict[str, Any]:
    if job.reference is None:
        raise AnchorlabError("screening needs the problem's answer")
    # Not the study's rollouts from cut 0: having been selected on, these would bias its first score.
    prefixes = Prefixes.encoded(session.subject, job.prompt(session.subject), "", [0])
    way = job.decomposition(prefixes.prompt)
    draws = [(Condition(prefixes, purpose="screen"), index) for index in range(attempts)]
    rows = Drawer(session.subject, job.sampling, session.progress, decomposition=way).draw(draws, "Screening")
    groups = grouped(session.raters.judge, job.question, job.reference, rows["answer"])
    solved = int((groups == job.reference).sum())
    counts = {name: int(flags.sum()) for name, flags in unanswered(rows["finish"], rows["answer"]).items()}
    possible = {KEPT[0] <= (solved + more) / attempts <= KEPT[1] for more in range(sum(counts.values()) + 1)}
    shares = {name: count / attempts for name, count in counts.items()}
    rate = pooled_rate([solved / attempts], [job.question], sizes=attempts)
    return named("solve_rate", rate) | shares | {"rests_on_cut_off": len(possible) > 1}


def attempt(session: Session, out: Path, title: str, job: Job, attempts: int | None) -> dict[str, Any]:
    session.progress.start(title)
    tokens_before, row = session.subject.generated_tokens, dict[str, Any]()
    try:
        existing = Study(out) if (out / MANIFEST).exists() else None
        if existing:  # before screening, which could pass over a misread study in silence
            check_read_alike(existing, job)
        follow_move(existing, session.subject)
        row |= screen(session, job, attempts) if attempts else {}
        if attempts and not KEPT[0] <= row["solve_rate"] <= KEPT[1]:
            row["status"] = "screened out"
        else:
            row |= {"status": "done", **asdict(run_study(session, out, job))}
    except (Cancelled, OutOfCredit):
        raise
    except Exception as error:  # out of memory on one long trace, say: the others may still fit
        row |= {"status": "failed", "error": first_line(error)}
        session.progress.note(f"Problem {out.name} failed: {row['error']}")
    return row | {"generated_tokens": session.subject.generated_tokens - tokens_before}


def problem_table(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(
        rows, columns=["id", "status", "study", "solve_rate", *_COUNTS, "error", *_SCREENING]
    )
    if len(marked := table["id"][table["rests_on_cut_off"].eq(True)]):
        warn(
            f"For {len(marked)} of {len(table)} problems, such as {marked.iloc[0]}, the screening rests on "
            "attempts that hit the token limit or gave no answer, which count as unsolved. Raise max-tokens."
        )
    return table.assign(**table[_COUNTS].fillna(0).astype(int))
