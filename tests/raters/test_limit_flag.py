"""`--rater-max-tokens`."""

import planted
import pytest
from loopback_raters import LoopbackRater, Reply

from anchorlab.apps.cli import COMMANDS


def test_every_command_that_asks_a_rater_has_the_flag(cli):
    helps = {command: cli(command, "--help")[1] for command in COMMANDS}
    reading = {"corpus", "compare", "report"}  # their --rater only picks among stored labels
    asking = {command for command, text in helps.items() if "--rater NAME" in text} - reading
    assert asking == {command for command, text in helps.items() if "--rater-max-tokens" in text} != set()


def test_the_flag_reaches_the_rater_and_a_cut_off_reply_names_it(cli, tmp_path):
    study, _ = planted.run(tmp_path / "study", rollouts=1)
    with LoopbackRater(lambda _: Reply(ending="length")) as server:
        for flag, limit in [((), 4096), (("--rater-max-tokens", "9000"), 9000)]:
            status, _, err = cli("label", study.path, "--rater", server.name(), *flag)
            assert status == 1 and f"{limit:,} tokens" in err and "--rater-max-tokens" in err
            assert server.requests[-1].body["max_tokens"] == limit


@pytest.mark.parametrize(
    ("rater", "limit", "cause"),
    [("rules", "9000", "needs an LLM"), ("judge@http://127.0.0.1/v1", "0", "whole number from 1")],
)
def test_a_limit_that_cannot_apply_is_refused(cli, tmp_path, rater, limit, cause):
    study, _ = planted.run(tmp_path / "study", rollouts=0)
    status, _, err = cli("label", study.path, "--rater", rater, "--rater-max-tokens", limit, "--dry-run")
    assert status == 1 and cause in err
