"""The commands by purpose. Each has a module, whose `execute` imports whatever is slow."""

from typing import NamedTuple


class Command(NamedTuple):
    summary: str
    example: str  # what follows its name


_SMALL = "--model HuggingFaceTB/SmolLM2-360M-Instruct --max-tokens 256"
_SISTERS, _GIFT_CARD = "studies/examples/1-sisters", "studies/examples/4-gift-card-wrong"

GROUPS = {
    "start here": {
        "app": Command("explore studies, and start new ones, in the browser", "studies --port 8000"),
        "demo": Command("study a small example and open the app on it", "--no-app"),
        "examples": Command(
            "copy the example studies into a folder, or make them anew", "--out studies/examples"
        ),
    },
    "make a study": {
        "run": Command(
            "have a model reason, and resample it from every sentence",
            f'"What is 17 times 23?" --answer 391 --out studies/product \\\n    {_SMALL}',
        ),
        "top-up": Command(
            "draw more rollouts around some sentences of a study, or of an import",
            "studies/product --sentence 1,2 --rollouts 20",
        ),
        "turns": Command(
            "list the turns of a conversation, or the samples of an inspect_ai log",
            "studies/examples/5-backups",
        ),
        "import": Command(
            "turn published Thought Anchors data into studies",
            "hf://uzaymacar/math-rollouts --problem 4682 --out studies",
        ),
    },
    "read a study": {
        "scores": Command("print each sentence's importance", _SISTERS),
        "links": Command("print how much each sentence leads to each later one", f"{_SISTERS} --format csv"),
    },
    "label sentences and judge outcomes": {
        "label": Command("give each sentence a category", f"{_SISTERS} --rater rules"),
        "judge": Command("read and group a study's answers afresh, with or without an LLM", _GIFT_CARD),
        "rate": Command(
            "rate every rollout on an outcome of your own",
            "studies/examples/5-backups --tool delete --name deletes",
        ),
        "audit": Command("compare two sets of labels", f"{_SISTERS} local rules"),
    },
    "test the reasoning": {
        "intervene": Command(
            "remove, ban, replace, transplant, hide or steer a sentence, and see what that does",
            "studies/product --sentence 1 --ban",
        ),
        "faithfulness": Command(
            "test whether the reasoning is what produced the answer",
            "studies/product --tests early_answering,mistakes",
        ),
        "unlearn": Command(
            "erase each step from the weights, and see whether the answer changes",
            "studies/product --steps 2",
        ),
        "attention": Command(
            "look inside the model: receiver heads, suppression, ablation", "studies/product --suppression"
        ),
    },
    "look across many studies": {
        "corpus": Command("print figures across a folder of studies", "studies/examples --table importance"),
        "compare": Command(
            "set folders of studies against each other: two models, checkpoints or prompts",
            "studies/base studies/trained --figure differences.pdf",
        ),
        "heads": Command(
            "find, ablate and patch heads across a folder of studies", "studies/examples --stored"
        ),
    },
    "share the results": {
        "export": Command(
            "write a study as one HTML file that needs no network or Python, or as a figure",
            f"{_SISTERS} --out sisters.html",
        ),
        "report": Command(
            "write the findings of a folder or a comparison as a page, with figures and tables",
            "studies/examples --out report.html",
        ),
        "serve": Command("show a folder of studies to other people, read-only", "studies --token"),
    },
    "free disk space": {
        "cache": Command("show what the cache holds, or clear part of it", "--kind embedding"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
