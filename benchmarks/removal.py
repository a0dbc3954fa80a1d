"""Does removing an anchor move fresh rollouts as its score predicted, and removing another sentence not?

python benchmarks/removal.py OUT [--traces 15]

It studies generated word problems until so many traces have an anchor. Success is the trace's own answer.
The other sentence is drawn at random from those that are no anchor and that the model ever replaced.

The prediction is the counterfactual score with its sign turned. Of 19 traces, 15 could be used. The interval
of a removal excluded 0 for 14 of the anchors and for 3 of the other sentences, so a sentence that is no
anchor may still have an effect. With 12 tries, 86 of the 720 rollouts with a removal were given up.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import anchorlab
from anchorlab.core.stats import Estimate, pooled_mean

PROBLEMS = (
    "A crate holds {a} jars. A shop buys {b} crates and breaks {c} jars. How many jars are left?",
    "Mia reads {a} pages a day for {b} days. Her book has {d} pages. How many pages are left?",
    "A ticket costs {a} dollars. {b} friends each buy one, and a {c} dollar snack. What do they pay?",
    "Tom has {d} marbles. He gives {a} to each of {b} friends and finds {c} more. How many has he now?",
    "A farm has {a} cows and {b} times as many hens. It sells {c} hens. How many animals are left?",
)
# Left to itself, this model rambles for hundreds of tokens.
SYSTEM = """Solve the problem in a few short lines, like this.

Problem: A box has 6 pens. Ann buys 3 boxes and loses 4 pens. How many pens has she?
She buys 3 * 6 = 18 pens.
She loses 4 of them.
That leaves 18 - 4 = 14 pens.
The answer is \\boxed{14}."""


def problems() -> list[str]:
    drawn = np.random.default_rng(0).integers([11, 3, 2, 150], [25, 7, 10, 300], (200, 4))
    return [PROBLEMS[n % len(PROBLEMS)].format(a=a, b=b, c=c, d=d) for n, (a, b, c, d) in enumerate(drawn)]


def shown(found: Estimate) -> str:
    return f"{found.value:+.2f} [{found.low:+.2f}, {found.high:+.2f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype")
    parser.add_argument("--traces", type=int, default=15)
    parser.add_argument("--rollouts", type=int, default=24)
    args = parser.parse_args()
    warnings.simplefilter("ignore", anchorlab.AnchorlabWarning)
    model, rows, studied = anchorlab.Model(args.model, dtype=args.dtype), [], 0
    shared = {"model": model, "cache": args.out / "cache", "progress": False}
    settings = {"system": SYSTEM, "template": "Problem: {question}", "max_tokens": 128, **shared}
    for number, question in enumerate(problems()):
        if len(rows) == 2 * args.traces:
            break
        if number % 8 == 0:  # their traces share a batch
            ahead = [{"id": number + n, "question": each} for n, each in enumerate(problems()[number:][:8])]
            anchorlab.run_problems(ahead, rollouts=0, out=args.out / "studies", **settings)
        trace = anchorlab.Study(out := args.out / f"studies/{number}").manifest.trace
        if trace.truncated or not 3 <= len(trace.sentences) <= 7:
            continue
        study = anchorlab.run(question, rollouts=args.rollouts, out=out, **settings)
        studied += 1
        scores = study.scores().dropna(subset="counterfactual")
        anchors, others = scores[scores["anchor"]], scores[~scores["anchor"]]
        if anchors.empty or others.empty:
            continue
        anchor, other = anchors["resampling"].abs().idxmax(), others.sample(random_state=number).index[0]
        found = anchorlab.intervene(
            study, [anchor, other], remove=True, rollouts=args.rollouts, tries=12, **shared
        )
        effects = found.effects().set_index("sentence")
        for role, index in (("anchor", anchor), ("other", other)):
            own = effects.loc[index, ["effect", "effect_low", "effect_high", "unmet", "cut_off"]].to_dict()
            rows.append(
                {"problem": number, "role": role, "predicted": -scores.loc[index, "counterfactual"], **own}
            )
            print(rows[-1], flush=True)

    print(f"{len(rows) // 2} of {studied} traces have an anchor and another sentence that was ever replaced")
    for role, own in pd.DataFrame(rows).groupby("role"):
        met = own.dropna(subset="effect")
        met = met.assign(gap=met["effect"] - met["predicted"])
        predicted, effect, gap = (
            pooled_mean(met[name], met["problem"]) for name in ("predicted", "effect", "gap")
        )
        print(
            f"{role}: {len(met)} removed, predicted {shown(predicted)}, measured {shown(effect)}, "
            f"measured less predicted {shown(gap)}, "
            f"{((met['effect_low'] > 0) | (met['effect_high'] < 0)).sum()} with an interval that excludes 0, "
            f"correlation {met['effect'].corr(met['predicted']):.2f}, "
            f"{own['unmet'].sum()} rollouts given up, "
            f"{met['cut_off'].mean():.1%} cut off"
        )


if __name__ == "__main__":
    main()
