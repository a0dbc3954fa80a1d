"""A published trace's question and key, wherever a fork of the authors' layout keeps them.

The problem's file is problem.json, scenario.json, or the one other JSON file that holds a question or a key.
Without a stated key, an answer that the source marks correct serves. With neither, success is the trace's own
answer, and a trace with no answer or verdict at all is open-ended. A fork's own fields are kept in the
study's `source`.
"""

import json
from typing import Any, NamedTuple

from ..errors import AnchorlabError
from ..outcomes import source_answer
from ..study import Manifest
from .files import TraceFiles

Fields = dict[str, Any]

_USUAL_FILES = ("problem.json", "scenario.json")
_OTHER_FILES = ("base_solution", "chunk", "step_importance", "summary.json", ".")
_QUESTION = ("problem", "user_prompt", "question", "question_text", "problem_text", "query")
_KEY = (
    *("gt_answer", "ground_truth", "ground_truth_answer", "correct_answer", "gold_answer", "gold", "gt"),
    *("expected_answer", "reference_answer", "true_answer", "answer_key", "correct_letter"),
)
_KEY_OF_A_PROBLEM = ("answer", "target", "label")  # in base_solution.json these would be the model's
# What the authors write besides. Any other field is a fork's own, and is kept.
_AUTHORS = {"problem", "user_prompt", "gt_answer", "gt_solution", "level", "type", "nickname", "full_cot"}
_AUTHORS |= {"scenario_id", "email_content", "system_prompt", "urgency_type", "variables", "reasoning"}
_NO_KEY = "none"


class Problem(NamedTuple):
    question: str
    key: str | None
    open_ended: bool
    source: dict[str, str]  # for the manifest


def read_problem(files: TraceFiles) -> Problem:
    solution, (name, task) = files.solution, _problem_file(files)
    extra = solution.model_extra or {}
    question = _first(task, _QUESTION) or _first(extra, _QUESTION) or solution.prompt
    judged = solution.is_correct is not None or source_answer(solution.answer) is not None
    is_scenario = "problem" not in task and ("user_prompt" in task or solution.contains_blackmail is not None)
    key, origin = _first(task, _KEY[:1]), None
    if key is None and not is_scenario:
        key, origin = _key(files, task, name)
    open_ended = key is None and (is_scenario or not (judged or "problem" in task))
    source = {
        f"{file}: {field}": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for file, fields in [(name, task), ("base_solution.json", extra)]
        for field, value in fields.items()
        if field not in _AUTHORS and value is not None
    }
    if nickname := _first(task, ("nickname",)):
        source["nickname"] = nickname
    if origin and not open_ended:
        source["key_from"] = origin
    return Problem(question, key, open_ended, source)


def source_notices(manifest: Manifest) -> list[str]:
    if manifest.source.get("key_from") != _NO_KEY:
        return []
    wrong = ", which the source marks as wrong" if manifest.source.get("is_correct") == "False" else ""
    return [
        f"The source gives no key, so a rollout succeeds if it reaches the trace's own answer{wrong}. "
        "To set one, put it as gt_answer in a problem.json and import into a new folder."
    ]


def _problem_file(files: TraceFiles) -> tuple[str, Fields]:
    """Under another name, it is the one file that holds a question or a key."""
    for name in _USUAL_FILES:
        if fields := files.load(name, Fields):
            return name, fields
    found = {}
    for name in sorted(files.names):
        if name.endswith(".json") and not name.startswith(_OTHER_FILES):
            content = files.load(name, object)
            if isinstance(content, dict) and _first(content, (*_QUESTION, *_KEY)):
                found[name] = content
    if len({(_first(each, _QUESTION), _first(each, _KEY)) for each in found.values()}) > 1:
        raise AnchorlabError(
            f"{' and '.join(found)} may each hold the problem; name the right one problem.json"
        )
    return next(iter(found.items()), ("", {}))


def _key(files: TraceFiles, task: Fields, name: str) -> tuple[str | None, str]:
    """The key, and where it was found."""
    stated = [
        (_first(task, (*_KEY, *_KEY_OF_A_PROBLEM)), name),
        (_first(files.solution.model_extra or {}, _KEY), "base_solution.json"),
    ]
    key, origin = next((each for each in stated if each[0] is not None), (None, _NO_KEY))
    # Beside options, a stated key may be an index, which no rollout would give as its answer.
    if key is None or task.keys() & {"choices", "options"}:
        if accepted := _accepted_answer(files):
            return accepted, "an answer marked correct"
        if key is not None and key.isdecimal():
            raise AnchorlabError(f"{name}: the key {key[:9]} may be an option or its place; add a gt_answer")
    return key, origin


def _accepted_answer(files: TraceFiles) -> str | None:
    if files.solution.is_correct and (answer := source_answer(files.solution.answer)):
        return answer
    if files.solution.is_correct is None and files.solution.answer is None:
        return None  # nothing here is judged, so no rollouts are fetched
    for cut in range(len(files.chunks)):
        for rollout in files.rollouts(cut, forced=False) or []:
            if rollout.is_correct and (answer := source_answer(rollout.answer)):
                return answer
    return None


def _first(fields: Fields, names: tuple[str, ...]) -> str | None:
    for value in map(fields.get, names):
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, str | int | float) and str(value).strip():
            return str(value)
    return None
