"""Reasoning markers, thinking switches and dates, on real models' chat templates."""

import datetime
import json
import re

import planted
import pytest
import tiny
from trl_templates import applier, templates, tokenizer_with

import anchorlab
from anchorlab.apps.cli import main
from anchorlab.core.memo import Memo
from anchorlab.core.models.memoized import MemoizedSubject
from anchorlab.core.models.template import ChatTemplate
from anchorlab.core.outcomes import ANSWER_CUE, answer_cue, marked_answer
from anchorlab.core.progress import Progress
from anchorlab.core.resampling import Job, run_study
from anchorlab.core.traces import THINK, foreign_markers

# What each family writes before its reasoning, and between that and its reply, without the whitespace.
HARMONY = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
FAMILIES = {
    "gptoss": HARMONY,
    "gemma4|diffusion_gemma": ("<|channel>thought", "<channel|>"),
    "mistral_(large|medium)": ("[THINK]", "[/THINK]"),
    "muse": ("to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    "inkling": ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    r"deepseek(_r1|v4|v3(?!_v[34]))|glm|laguna|lfm2_(2_5|v3)|nemotron|olmo3_think"
    r"|qwen3(?!_coder|_vl|_instruct_2507(_training)?$)": ("<think>", "</think>"),
}
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\nOPENED{% endif %}"
)


def layout(text, **options):
    return ChatTemplate("it", tokenizer_with(text), options).layout()


def speaking(name, opening, closing, inner=None):
    text = templates().get(name, name)
    return planted.Speaking(inner or planted.PlantedSubject(), tokenizer_with(text), opening, closing)


class Notes(Progress):
    def __init__(self):
        super().__init__()
        self.said = ""

    def note(self, text):
        self.said += text


def run(out, subject, options={}, markers=None, **choices):  # noqa: B006
    with Memo(out.parent / ".cache") as memo:
        session = planted.session(memo, subject, notes := Notes())
        session.subject = MemoizedSubject(subject, memo, options, markers)
        run_study(session, out, Job(planted.QUESTION, "42", **{"rollouts": 0} | choices))
    return anchorlab.Study(out), notes.said


def test_every_template_in_trl_is_read_rightly():
    found, wanted = {}, {}
    for name, text in templates().items():
        markers = layout(text).markers
        found[name] = markers and (markers.open, markers.closing.strip())
        wanted[name] = next((pair for family, pair in FAMILIES.items() if re.match(family, name)), None)
        assert "Is it so?" in ChatTemplate(name, tokenizer_with(text)).prompt("Is it so?", None), name
    assert found == wanted
    own = [pair for name, pair in found.items() if not name.endswith("_training")]
    assert (len(found), len(own), sum(map(bool, own))) == (202, 108, 68)  # as the docs say


@pytest.mark.parametrize(
    "name", ["gptoss", "gemma4_v5", "mistral_large_4", "muse_spark", "inkling", "qwen3", "glm5"]
)
def test_a_brought_trace_and_a_forced_answer_are_what_the_template_itself_would_write(name):
    apply, markers = applier(templates()[name]), layout(templates()[name]).markers
    asked = {"role": "user", "content": "Why?"}
    prompt = apply([asked], add_generation_prompt=True)
    whole = apply([asked, {"role": "assistant", "reasoning_content": "Hm.", "content": ANSWER_CUE + "7}"}])
    brought = markers.fit(prompt, "<think>\nHm.\n</think>\n\n" + ANSWER_CUE + "7}")
    start, end = markers.span(prompt, brought)
    assert brought[start:end].strip() == "Hm." and marked_answer(brought, True, markers) == "7"
    prefix = brought[:start] + "Hm."
    assert whole.startswith(prompt + prefix + answer_cue(prefix, True, markers))
    assert markers.are_think_tags or whole.startswith(prompt + brought)


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [
        ("gptoss", *HARMONY),
        ("gemma4", "<|channel>thought\n", "\n<channel|>"),
        ("mistral_large_4", "[THINK]", "[/THINK]"),
    ],
)
@pytest.mark.parametrize("brought", [None, planted.TRACE])
def test_the_planted_anchor_is_found_in_any_markers(tmp_path, name, opening, closing, brought):
    study, _ = run(tmp_path / "s", speaking(name, opening, closing), rollouts=40, trace=brought)
    trace = study.manifest.trace
    assert trace.response == opening + " ".join(planted.SENTENCES) + closing + "It is \\boxed{42}."
    assert (trace.texts, trace.answer, study.manifest.format) == (planted.SENTENCES, "42", 2)
    assert study.anchors()["index"].tolist() == [planted.ANCHOR]
    rollouts = study.table("rollouts")
    assert not rollouts["answer_cued"].any()
    assert set(rollouts["replacement"]) <= {*planted.SENTENCES, *planted.OTHERS}
    seen = []
    anchorlab.rate(study, lambda reply: bool(seen.append(reply)), name="any", progress=False)
    assert (
        all(re.fullmatch(r"(It|The final answer) is \\boxed\{[\d.]+\}\.?", reply) for reply in seen) and seen
    )


def test_a_reply_is_read_from_the_final_channel_alone():
    markers = layout(templates()["gptoss"]).markers
    second = "<|end|><|start|>assistant" + HARMONY[0]
    assert marked_answer(f"a{second}\\boxed{{1}}{HARMONY[1]}No idea.", True, markers) is None
    assert marked_answer(f"a{second}\\boxed{{1}}", True, markers) is None
    assert answer_cue("a<|end|>", True, markers) == HARMONY[1].removeprefix("<|end|>") + ANSWER_CUE
    plain = markers.fit("<|start|>assistant", "It is 4.")
    assert plain == "<|channel|>final<|message|>It is 4."
    assert plain[slice(*markers.span("", plain))] == "It is 4."


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<musing>", "</musing>"), ("<|begin_plan|>", "<|end_plan|>"), ("[THINK]", "[/THINK]"), HARMONY],
)
def test_markers_that_the_template_does_not_name_are_refused_until_the_user_does(tmp_path, opening, closing):
    subject = speaking(CHATML.replace("OPENED", ""), opening, closing)
    with pytest.raises(anchorlab.AnchorlabError, match="--markers OPEN CLOSE"):
        run(tmp_path / "s", subject)
    assert not (tmp_path / "s" / "study.json").exists()
    assert (
        run(tmp_path / "s", subject, markers=(opening, closing))[0].manifest.trace.texts == planted.SENTENCES
    )
    with pytest.raises(anchorlab.AnchorlabError, match="markers differ"):
        run(tmp_path / "s", subject, markers=("<a>", "</a>"))
    as_text, _ = run(tmp_path / "t", subject, markers="none")
    assert as_text.manifest.trace.texts[0].startswith(opening)


def test_a_study_that_was_made_of_markup_says_so(tmp_path):
    study, _ = run(tmp_path / "s", speaking(CHATML.replace("OPENED", ""), *HARMONY), markers="none")
    manifest = study.manifest.model_dump(
        mode="json", exclude={"settings": {"unmarked"}, "trace": {"markers"}}
    )
    (study.path / "study.json").write_text(json.dumps(manifest))
    with pytest.warns(anchorlab.AnchorlabWarning, match="not recognised"):
        anchorlab.Study(study.path).scores()


@pytest.mark.parametrize(
    "reply",
    [
        "<answer>4</answer> That is all.",
        "<b>Four</b> it is.",
        "[A] is right, not [B].",
        "Put it in <think> tags.",
    ],
)
def test_a_reply_with_tags_is_no_foreign_reasoning(reply):
    assert foreign_markers("", reply, THINK) is None


def test_a_prompt_that_opens_an_unknown_tag_needs_its_partner():
    opened = CHATML.replace("OPENED", "<musing>\n")
    assert layout(opened + "{# </musing> #}").markers.close == "</musing>"
    with pytest.raises(anchorlab.AnchorlabError, match="opens <musing>"):
        layout(opened)


@pytest.mark.parametrize(
    ("name", "option"),
    [("qwen3_5_nothink", "enable_thinking"), ("gemma4", "enable_thinking"), ("deepseekv3_v5", "thinking")],
)
def test_thinking_that_is_off_is_named_with_its_switch(tmp_path, name, option):
    subject = speaking(name, "<think>", "</think>", planted.PlantedSubject("So \\boxed{42}."))
    assert f"--template-option {option}=true" in run(tmp_path / "off", subject)[1]
    study, said = run(tmp_path / "on", subject, {option: True}, trace=planted.TRACE)
    assert "switched off" not in said and study.manifest.settings.template_options == {option: True}


def test_all_models_in_a_cache_are_told_one_date(tmp_path, monkeypatch):
    first, _ = run(tmp_path / "first", speaking("gptoss", *HARMONY))
    today = first.manifest.trace.date
    assert f"Current date: {today}" in first.manifest.trace.prompt
    monkeypatch.setattr("anchorlab.core.models.memoized.datetime", None)  # nobody asks again
    second, _ = run(tmp_path / "second", speaking(templates()["gptoss"] + "{# tuned #}", *HARMONY))
    assert second.manifest.trace.prompt == first.manifest.trace.prompt
    chosen, _ = run(tmp_path / "chosen", speaking("gptoss", *HARMONY), {"date": "2024-02-29"})
    assert chosen.manifest.trace.prompt == first.manifest.trace.prompt.replace(today, "2024-02-29")
    assert any("different days" in notice for notice in anchorlab.Internals([first, chosen]).notices())


def test_a_fixed_date_is_printed_as_the_clock_would_print_it():
    today = {"date": datetime.date.today().isoformat()}
    dated = {name: tokenizer_with(text) for name, text in templates().items() if "strftime_now" in text}
    for name, tokenizer in dated.items():
        fixed, own, other = (
            ChatTemplate(name, tokenizer, options).prompt("Why?", None)
            for options in (today, {}, {"date": "2001-02-03"})
        )
        assert fixed == own and (other == own or "2001" in other), name
    assert len(dated) > 10


def test_options_and_markers_on_the_command_line(tmp_path, capsys):
    folder = tiny.save(tmp_path / "model")
    (folder / "chat_template.jinja").write_text(
        "{{ effort }} {{ enable_thinking is true }} {{ messages[0].content }}"
    )
    (tmp_path / "trace.txt").write_text("<think>One. Two.</think>So \\boxed{2}")
    command = [
        "run",
        "Why?",
        "--model",
        str(folder),
        "--trace",
        str(tmp_path / "trace.txt"),
        "--rollouts",
        "0",
    ]
    command += ["--out", str(tmp_path / "s"), "--template-option", "effort=high"]
    assert main([*command, "--template-option", "enable_thinking=True", "--markers", "<a>", "</a>"]) == 0
    trace = anchorlab.Study(tmp_path / "s").manifest.trace
    assert trace.prompt.startswith("high True Why?")
    assert trace.response == "<a>\nOne. Two.\n</a>\n\nSo \\boxed{2}"
    assert main([*command[:-4], "--out", str(tmp_path / "t"), "--template-option", "think=1"]) == 1
    assert "has no option 'think'; it has enable_thinking" in capsys.readouterr().err
