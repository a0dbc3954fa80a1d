"""What a cluster has finished. A worker's own memo store cannot say so: the next run may choose another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..defaults import NPO
from ..errors import AnchorlabError
from ..memo import Memo, memo_key
from ..resampling import Job
from ..study import TOKEN_RULES, Study
from .tasks import Done, Setup, Task
from .transfer import stamps

_SAMPLER = ("tokenizer", "dtype", "base_url", "concurrency")
# Any other field of a job, such as a new one, joins a key only where it differs from its default.
_ALWAYS_KEYED = (
    *("rollouts", "max_tokens", "temperature", "top_p", "seed"),
    *("system", "template", "open_ended", "embedder"),
)
# Keys name each kind of work and its options as release 385e0cf did, so that what it finished still counts.
_KEYED_RELEASE = {"anchorlab": "0.1.0"}  # in place of the workers' own, which must only agree with each other
_RELEASED = {
    "attempt": ("anchorlab._problems._attempt", (*_SAMPLER, "rater")),
    "examine": ("anchorlab._faithfulness.examine", (*_SAMPLER, "rater", "rewriter")),
    "measure_inside": ("anchorlab._whitebox_work.measure", _SAMPLER[:2]),
    "confirm_heads": ("anchorlab._whitebox_work.confirm", _SAMPLER[:2]),
    "ablate_heads": ("anchorlab._whitebox_work.ablate", _SAMPLER[:2]),
    "sweep": ("anchorlab._unlearning_work.sweep", (*_SAMPLER[:2], "rater")),
    "unlearn_steps": ("anchorlab._unlearning_work.measure", (*_SAMPLER[:2], "rater")),
}


@dataclass
class Ledger:
    memo: Memo
    setup: Setup
    task: Task
    identity: dict[str, str]

    def get(self, path: Path) -> Done | None:
        for value, left in filter(None, map(self.memo.get, self.keys(path))):
            if left.items() <= stamps(path, self.task.tables).items():
                return Done(value, earlier=True)
        return None

    def set(self, path: Path, done: Done) -> None:
        if not done.error and self.task.is_final(done.value):
            self.memo.set(next(self.keys(path)), [done.value, stamps(path, self.task.tables)])

    def keys(self, path: Path) -> Iterator[str]:
        """With every option, as commands give them; then without those that a script leaves out."""
        model, rewriter, name = self.setup.model, self.setup.rewriter, self.task.work.__name__
        every = {key: getattr(model, key) for key in _SAMPLER} | {
            "rater": self.setup.rater,
            "rewriter": rewriter and rewriter.weights,
        }
        work, keyed = _RELEASED.get(name, (name, tuple(every)))
        options, arguments = _plain({key: every[key] for key in keyed}), _plain(self.task.arguments[path])
        later = {
            "template_options": model.template_options,
            "markers": model.markers,
            "rewriter_adapter": rewriter and rewriter.adapter,
            "token_rules": TOKEN_RULES if _is_import(path) else None,
        }
        options |= _plain({key: value for key, value in later.items() if value})
        usual: dict[str, Any] = dict.fromkeys(_SAMPLER)
        if name == "examine":
            arguments |= arguments.pop("plan")
        if name in ("sweep", "unlearn_steps"):
            plan = arguments["plan"]
            if plan["objective"] == NPO:
                del plan["objective"]
            if name == "unlearn_steps" and plan["controls"] != 0:  # those of that release were not matched
                plan["matched"] = True
        if name == "attempt":
            job, usual = arguments.pop("job"), usual | {"rater": None} | _plain(Job("?"))
            arguments |= {
                "question": job.pop("question"),
                "answer": job.pop("reference"),
                "screen": arguments.pop("attempts"),
            }
            options |= {
                key: value for key, value in job.items() if key in _ALWAYS_KEYED or value != usual[key]
            }
            usual["rollouts"] = None if job["budget"] else usual["rollouts"]
        identity = self.identity | _KEYED_RELEASE
        for chosen in (
            options,
            {key: value for key, value in options.items() if value != usual.get(key, ...)},
        ):
            if name == "attempt":
                arguments["settings"] = {key: value for key, value in chosen.items() if key != "tokenizer"}
            inputs = {"identity": identity, "work": work, "options": chosen, "arguments": arguments}
            yield memo_key("finished", self.identity["model"], study=str(path.resolve()), **inputs)


def _is_import(path: Path) -> bool:
    try:
        return Study(path).manifest.trace.origin == "imported"
    except AnchorlabError:  # not made yet, or its worker will say what is wrong
        return False


def _plain(value: Any) -> Any:
    """As JSON. A problem's own id decides no result, and a function can only be told by name."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if key != "problem_id"}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return fspath(value) if isinstance(value, PathLike) else repr(value) if callable(value) else value
