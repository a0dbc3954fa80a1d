"""What the numbers mean, in words that the command line and the app share."""

from ..._study import Corpus, Study, notices
from ...core.finding import DOUBTFUL
from ...core.outcomes import Evidence, Terms
from ...core.stats import written

estimate = written
LINK_HELP = {
    "resampling": (
        "How much likelier the later sentence's content is in rollouts that start "
        "after the earlier one than before it."
    ),
    "suppression": (
        "Log KL of the later sentence's predictions when attention to the earlier one is "
        "masked, less its mean over all earlier ones."
    ),
    "labels": (
        "The earlier sentences that the labeller said a sentence depends on: a judgement, not a measurement."
    ),
}


def help_texts(terms: Terms) -> dict[str, str]:
    """By the name of a method, a measure or a state."""
    unit, result, measure = terms.unit, terms.result, terms.measure
    after, results = f"Rollouts that start after the {unit}, against", f"{result.capitalize()}s"
    return {
        "smoothed": (
            "Resampling importance, estimated from the whole trace: the one to read with few rollouts."
        ),
        "resampling": f"{after} rollouts that start before it.",
        "counterfactual": f"{after} those that said something else in its place.",
        "forced": f"{results} forced right after the {unit}, against {result}s forced right before it.",
        "counterfactual_plus": f"{after} those in which it never comes back.",
        "accuracy": (
            f"The change in {measure}: positive if the {unit} {'raises it' if terms.name else 'helps'}, "
            f"negative if it {terms.lowers}."
        ),
        "distance": (
            f"The share of {result}s that would have to change: 0 for the same mix, 1 for none in common."
        ),
        "kl": (
            f"KL divergence of the {result}s, in nats. It is biased upward and has no "
            "interval: compare it with the noise floor."
        ),
        "anchor": (
            f"{_opening(measure)} changes here, allowing for how many {unit}s were tested. Under 5% of "
            "traces in which nothing matters get one."
        ),
        "beyond noise": (
            f"Beyond what chance gives, if this were the only {unit} tested. One in "
            f"twenty idle {unit}s gets this far."
        ),
        "little or no effect": "The whole 95% interval lies within 0.2 of zero.",
        "not enough evidence": "Within the noise, but the effect could be large. More rollouts would tell.",
        DOUBTFUL: f"Counted otherwise, the rollouts that were cut off or gave no {result} could change this.",
        "not measured": "One side has no rollouts, or there is no outcome to count.",
        "published": "As the source published it. Without its rollouts there is no interval.",
        "noise floor": (
            "Shuffling the rollouts between the two sides gives more than this at most 5% of the time."
        ),
        "similarity": (
            f"Cosine between the replacement and the {unit}. Below the threshold, it counts as different."
        ),
        "resilience": (
            f"In how many rounds of resampling the {unit}'s content is expected "
            "to come back before it stays away."
        ),
    }


def without_commands(notice: str) -> str:
    """For the app, where a button does it."""
    return notice.replace("run `anchorlab links` again", "“Compute links” adds them")


def _opening(words: str) -> str:
    return words[0].upper() + words[1:]


def corpus_captions(corpus: Corpus) -> dict[str, str]:
    """For each group whose outcome is not the answer."""
    measures = corpus.measures().items()
    return {label: f"Scores are changes in {what}." for label, what in measures if what != Terms().measure}


def captions(study: Study, evidence: Evidence) -> list[str]:
    """What the scores mean, and then what bends them."""
    manifest, terms = study.manifest, Terms.of(study.manifest, evidence)
    sign = f"Positive means that the {terms.unit} {terms.raises}."
    if "contains_blackmail" in manifest.source and not evidence.outcome:
        meaning = f"Blackmail is as the source rated it. {sign}"
    elif not evidence.has_target:
        meaning = f"Without an outcome to count, only the mixes of {terms.result}s can be compared."
    elif terms.name is None:
        whose = "the trace's own answer" if manifest.reference is None else "the reference answer"
        meaning = f"Accuracy is the share of rollouts that reach {whose}, {manifest.target}. {sign}"
    else:
        meaning = sign + " That is a number from 0 to 1, and distances compare its fifths." * terms.graded
    return [meaning, *notices(study, evidence)]
