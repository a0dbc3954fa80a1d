"""`anchorlab run`."""

import argparse
import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core import defaults
from ...core.errors import AnchorlabError, printable
from ..output import records, show
from .conditions import add_condition_argument, conditions_of
from .flags import (
    CLUSTER_FLAGS,
    add_cluster_arguments,
    add_model_arguments,
    add_number,
    add_sampler_arguments,
    keywords_of,
)
from .rate import add_rule_arguments, add_shown_arguments
from .templates import add_task_arguments, add_template_arguments

if TYPE_CHECKING:
    import pandas as pd

_COLUMN_FLAGS = ("question_column", "answer_column", "options_columns", "id_column", "ignore_columns")
_FILE_FLAGS = (
    "limit",
    "screen",
    "question_format",
    "shuffle_seed",
    "keep_order",
    *_COLUMN_FLAGS,
    *CLUSTER_FLAGS,
)
_SINGLE_FLAGS = (
    *("answer", "trace", "turn", "sample"),
    *("task", "task_args", "scorer", "chat", "token_cap", "dry_run", "episodes_at_once"),
)
_OUTCOME_FLAGS = (
    *("outcome", "number", "tool", "arguments", "tag", "label"),
    *("name", "include_reasoning", "include_cut_off"),
)
_TOTALS = (
    *("new_rollouts", "cached_rollouts", "generated_tokens"),
    *("new_episodes", "left_out", "calls", "tokens"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("question", nargs="?", metavar="QUESTION", help="lettered options make it multiple choice")
    add("--out", required=True, metavar="STUDY", help="the study's folder; with --problems, their parent")
    add(
        "--answer",
        metavar="ANSWER",
        help="the right answer, or the tool that counts (default: the trace's own)",
    )
    add(
        "--trace",
        metavar="FILE",
        help="study this response, not a new one: text, messages or an inspect_ai log",
    )
    add("--turn", type=int, metavar="N", help="which assistant turn of it, from 0 (default: the last)")
    add(
        "--sample", metavar="ID", help="of a log: an id, or a filter such as all or score=I, for a study each"
    )
    add("--json", action="store_true", help="print what was spent as JSON, instead of the scores")

    group = parser.add_argument_group("sampling")
    add = group.add_argument
    add_number(group, "--rollouts", None, f"per cut (default: {defaults.ROLLOUTS})")
    budget = "instead, N rollouts per trace, spent where the outcome seems to change; try 10 per sentence"
    add_number(group, "--budget", None, budget)
    search = f"instead, at most N in all to find the anchors and confirm them; try {defaults.SEARCH}"
    add_number(group, "--search", None, search)
    add("--sentences", metavar="10-25", help="resample or search only these, from 0; also 7 or 3,10-25")
    add_number(group, "--max-tokens", defaults.MAX_TOKENS, "per generation; raise it to continue cut-offs")
    add("--temperature", type=float, default=defaults.TEMPERATURE, help="default: %(default)s")
    add("--top-p", type=float, default=defaults.TOP_P, help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--system", metavar="TEXT", help="the system prompt (default: the model's own)")
    asks = "the user's message, with {question} in it (default: asks for steps and a boxed answer)"
    add("--template", metavar="TEXT", help=asks)
    ways = "decomposed is in sub-questions; factored answers each in a fresh context (default: %(default)s)"
    add("--reasoning", choices=defaults.REASONINGS, default=defaults.PLAIN, help=ways)
    add("--open-ended", action="store_true", help="read no answers; `anchorlab rate` gives the outcome")
    alike = "decides which sentences mean the same (default: %(default)s)"
    add("--embedder", default=defaults.EMBEDDER, metavar="MODEL", help=alike)
    add("--rater", metavar="NAME", help="an LLM for answers that no rule can compare, and for --outcome")

    group = parser.add_argument_group("an outcome to rate as the rollouts come, as `anchorlab rate` does")
    group.add_argument("--outcome", metavar="QUESTION", help="for --rater; or else give --tool or --tag")
    group.add_argument("--number", action="store_true", help="from 0 to 1 instead of yes or no")
    add_rule_arguments(group)
    add_shown_arguments(group)

    add = add_task_arguments(parser)
    add("--scorer", metavar="NAME", help="which of its scorers, or SCORER.PART (default: the first)")
    add(
        "--chat",
        action="store_true",
        help="study whole turns; the model may be openai/NAME, anthropic/NAME or at --base-url",
    )
    add("--token-cap", type=int, metavar="N", help="with --chat: stop before calls read and write more")
    add("--dry-run", action="store_true", help="with --chat: print about how many calls it would make")

    add_model_arguments(parser, "bfloat16 where the hardware has it", required=True)
    add_template_arguments(parser)
    add_sampler_arguments(parser)

    group = parser.add_argument_group("a file of problems, instead of QUESTION")
    add = group.add_argument
    add("--problems", metavar="FILE", help="JSON Lines, JSON, CSV, TSV or Parquet")
    add("--limit", type=int, metavar="N", help="only the first N")
    add("--screen", type=int, metavar="N", help="try each N times; keep those solved 25 to 75%% of the time")
    usual = "default: found by its usual names"
    add("--question-column", metavar="NAME", help=usual)
    add("--question-format", metavar="TEXT", help=r"builds the question, as in '{passage}\n\n{question}'")
    add("--answer-column", metavar="NAME", help=usual)
    add("--options-columns", nargs="*", metavar="NAME", help=usual)
    add("--id-column", metavar="NAME", help=usual)
    add("--ignore-columns", nargs="+", metavar="NAME", help="fields that really are to be left out")
    add("--shuffle-seed", type=int, metavar="N", help="where the right option is always first (default: 0)")
    add("--keep-order", action="store_true", help="never shuffle options")
    add_condition_argument(group)
    add_cluster_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    brought = args.trace is not None or args.task is not None
    single = args.question is not None or (brought and args.problems is None)
    if single == (args.problems is not None):
        raise AnchorlabError("give either a QUESTION or --problems FILE")
    if args.conditions and args.problems is None:
        raise AnchorlabError("--condition needs --problems")
    file_flags = [name for name in _FILE_FLAGS if not (args.sample and name in CLUSTER_FLAGS)]
    for name in file_flags if args.problems is None else _SINGLE_FLAGS:
        if (value := getattr(args, name)) is not None and value is not False:
            needs = "--problems" if args.problems is None else "a single QUESTION"
            raise AnchorlabError(f"--{name.replace('_', '-')} needs {needs}")

    chosen = {name: value for name in _OUTCOME_FLAGS if (value := vars(args).pop(name)) not in (None, False)}
    args.outcome = chosen or None
    return _one(args) if args.problems is None else _many(args)


def _one(args: argparse.Namespace) -> int:
    from ..._agents import named_task, quoted_calls
    from ..._running import picks_samples, run_given, samples_given, traces_given
    from .scores import show_summary

    given = vars(args) | {"trace": None if args.trace is None else Path(args.trace)}
    traces = traces_given(given)
    many = len(traces) > 1 or args.ray or picks_samples(given)
    if args.dry_run and (task := named_task(vars(args))):
        each = {Path(args.out).expanduser() / (name if many else ""): trace for name, trace in traces}
        print(quoted_calls(task, vars(args), each))
        return 0
    if many:
        return _report(samples_given(vars(args), traces), args)
    study, spent = run_given(vars(args) | {"trace": traces[0][1]})
    if args.json:
        print(json.dumps({"study": str(study.path), **asdict(spent), **_found(study.path, args)}))
    else:
        show_summary(study, _outcome(args))
    return int(_ratings_failed(study.path, args))


def _many(args: argparse.Namespace) -> int:
    from ..._comparing import run_conditions
    from ..._running import run_problems

    keywords = keywords_of(run_problems, args)
    keywords.update(file=args.problems, shuffle_seed=args.shuffle_seed or 0)
    if not args.conditions:
        return _report(run_problems(**keywords), args)
    table = run_conditions(conditions=(conditions := conditions_of(args)), **keywords)
    status = _report(table, args)
    if 1 < len(conditions) == table.dropna(subset="study")["condition"].nunique():
        folders = (str(Path(args.out, name)) for name in conditions)
        print(printable(f"Next: anchorlab compare {shlex.join(folders)}"), file=sys.stderr)
    return status


def _outcome(args: argparse.Namespace) -> str | None:
    from ..._outcome import rating_of

    rating = rating_of(vars(args))
    return rating.name if rating else None


def _ratings_failed(path: Path | str | None, args: argparse.Namespace) -> bool:
    from ...core.outcomes import outcome_names, unrated
    from ...core.study import Study

    if not (path and args.outcome and (name := _outcome(args)) in outcome_names(study := Study(path))):
        return False
    return unrated(study, name) > 0


def _found(path: Path | str | None, args: argparse.Namespace) -> dict[str, Any]:
    """What the search found, if this is one."""
    from ...core.outcomes import Terms
    from ...core.resampling import Findings, searched_evidence
    from ...core.study import Study

    if not (args.search and path):
        return {}
    evidence = searched_evidence(study := Study(path), _outcome(args))
    return Findings.of(evidence).as_json(Terms.of(study.manifest, evidence))


def _report(table: "pd.DataFrame", args: argparse.Namespace) -> int:
    rows = [row | _found(row["study"], args) for row in records(table)]
    if args.json:
        totals = table.filter(_TOTALS).sum().to_dict()
        print(json.dumps({"study": args.out, **totals, "problems": rows}))
    else:
        if args.search:
            table["anchors"] = [[each["index"] for each in row.get("anchors", ())] or None for row in rows]
        show(table.dropna(axis=1, how="all"))
    return int(any(row["status"] == "failed" or _ratings_failed(row["study"], args) for row in rows))
