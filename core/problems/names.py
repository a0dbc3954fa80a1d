"""What fields are usually called, in the order in which the names are tried."""

import re

from ..text_files import column_key


def _keys(names: str) -> tuple[str, ...]:
    return tuple(map(column_key, names.split()))


QUESTION = _keys(
    "question.stem question problem input prompt query question_text questions question_stem stem "
    "s_question problem_text problem_statement inputs instruction goal sentence ctx text task q"
)
INSTRUCTION = _keys("task_prefix instruction instructions")
PASSAGE = _keys(
    "passage context.contexts context contexts body narrative story article paragraph premise premises "
    "scenario vignette background document text sentence"
)
PASSAGE_ENDINGS = ("passage", "context", "story", "narrative", "paragraph")  # as in `flores_passage`

# These hold a key whatever else the file has. The rest of KEY may also be a tag or a model's output.
SURE_KEY = _keys(
    "answer answer_key final_answer correct_answer gold target ground_truth answers "
    "answer_idx answer_index answer_letter answer_label answer_number answer_text answer_choice final_ans "
    "expected expected_answer expected_output expected_result gold_answer gold_label gold_index "
    "reference_answer right_answer true_answer best_answer correct_option correct_choice correct_index "
    "correct_letter correct_answer_num final_decision cop targets l_solutions ans"
)
KEY = SURE_KEY + _keys("label solution correct solutions")
INNER_KEY = ("value", "text", "answer")  # of a key that is an object

OPTIONS = _keys(
    "question.choices choices options choices.text answer_choices answer_options endings "
    "multiple_choice_targets"
)
SCORED_OPTIONS = _keys("target_scores mc1_targets")
OPTION_PREFIXES = ("option", "choice", "", *_keys("op opt answer ans sol ending mc_answer alternative"))
WRONG_OPTION = re.compile(r"(?:(?:incorrect|wrong)(?:answer|option|choice)?|distractor)(?:s|\d+|[a-e])?")

ID = _keys("id qid problem_id question_id unique_id")

# Where published layouts count options from, for a sample that is too small to show it.
COUNTED_FROM = {
    _keys("goal sol1 label"): 0,  # PIQA
    _keys("premise choice1 label"): 0,  # COPA
    _keys("ctx endings label"): 0,  # HellaSwag
    _keys("ending0 label"): 0,  # SWAG
    _keys("context query options correct_option"): 0,  # LogiQA
    _keys("narrative choices answer_index"): 0,  # MuSR
    _keys("sentence option1 answer"): 1,  # WinoGrande
    _keys("context answer_a label"): 1,  # Social IQa
    _keys("mc_answer1 correct_answer_num"): 1,  # Belebele
}


def words(name: str) -> set[str]:
    """`goldAnswers_2` has the words gold, answers and answer."""
    found = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return {*found, *(word.removesuffix("s") for word in found)}
