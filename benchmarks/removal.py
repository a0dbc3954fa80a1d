"""Does removing an anchor move fresh rollouts as its score predicted, and removing another sentence not?

python benchmarks/removal.py OUT [--traces 15]

It studies generated word problems until so many traces have an anchor. Success is the trace's own answer.
The other sentence is drawn at random from those that are no anchor and that the model ever replaced.
"""

import argparse
import warnings
from collections.abc import Iterator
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


def problems() -> Iterator[str]:
    rng = np.random.default_rng(0)
    for number in range(200):
        a, b, c, d = rng.integers([11, 3, 2, 150], [25, 7, 10, 300])
        yield PROBLEMS[number % len(PROBLEMS)].format(a=a, b=b, c=c, d=d)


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
    for number, question in enumerate(problems()):
        if len(rows) == 2 * args.traces:
            break
        settings = {"out": args.out / f"studies/{number}", "max_tokens": 160, **shared}
        trace = anchorlab.run(question, rollouts=0, **settings).manifest.trace
        if trace.truncated or not 3 <= len(trace.sentences) <= 7:
            continue
        study, studied = anchorlab.run(question, rollouts=args.rollouts, **settings), studied + 1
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
