"""How a search went: each round, and what became of its candidates."""

from ...core.errors import count_of
from ...core.outcomes import ROLLOUTS, Evidence, Terms, planned_places, search_rounds
from ...core.resampling import Findings
from ...core.stats import written
from ...core.study import Study
from .markup import Html, table, tag


def search_table(study: Study, evidence: Evidence, terms: Terms) -> Html:
    """Empty unless a search chose where the rollouts of this outcome went."""
    if evidence.candidates is None or (planned := search_rounds(study, evidence.outcome)).empty:
        return Html()
    held = set(study.read(ROLLOUTS, ["cut", "index"]).itertuples(index=False, name=None))
    found = Findings.of(evidence).candidates
    measured = {
        (each.sentence, each.before.start): result
        for each, result in zip(evidence.candidates, found, strict=True)
    }
    rows: list[list[object]] = []
    for number, (_, own) in enumerate(planned.groupby("round"), 1):
        places = planned_places(own)
        drawn = f"{len(places & held)} of {len(places)}" if places - held else len(places)
        if own["sentence"].isna().all():
            first, last = own["cut"].min(), own["cut"].max()
            span = (
                f"{terms.unit}s {first} to {last - 1}" if last > first + 1 else f"around {terms.unit} {first}"
            )
            rows.append([number, drawn, f"looked at {count_of(len(own), 'point')}, {span}", ""])
            continue
        sentence = int(own["sentence"].iloc[0])
        result, said = measured.get((sentence, own["start"].iloc[0])), "not counted"
        if result:
            said = f"{written(*result.effect[:3])}: {'an anchor' if result.confirmed else 'not confirmed'}"
        link = tag("button", f"{terms.unit} {sentence}", class_="al-link", data_goto=sentence)
        rows.append([number, drawn, tag("span", "measured ", link, " on fresh rollouts"), said])
    counts = {
        "round": rows,
        "rollout": planned_places(planned) & held,
        "candidate": {each.sentence for each in found},
    }
    summary = f"The search: {', '.join(count_of(len(each), name) for name, each in counts.items())}"
    header = ["Round", "Rollouts", "What it did", f"Change in {terms.measure}"]
    return tag("details", tag("summary", summary), table(header, rows), class_="al-search")
