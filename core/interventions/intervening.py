"""Drawing an intervention's rollouts in one study, and storing them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ..memo import digest
from ..models import INTACT
from ..outcomes import INTERVENED, ROLLOUTS, TRANSPLANTS, Actions, grouped
from ..resampling import Decomposition, Draw, Drawer, Session, check_splitter, check_subject, sampling_of
from ..study import Study, Writer
from .arms import Arm, Design
from .plan import REDRAWING, Plan
from .tables import ARMS, BASELINE, INTERVENTIONS, TREATED
from .thresholds import rarity

_PLACE = ["condition", "cut", "index"]
_ROW = ["intervention", "chosen", "sentence", "arm"]


def check_study(session: Session, folder: Path, plan: Plan, roles: Collection[str]) -> None:
    study = Study(folder)
    if plan.kind in ("hide", "steer"):
        session.subject.weighted()
    if plan.kind in REDRAWING:
        check_splitter(study, plan.splitter)
    if not plan.stand_in and (plan.model is None or TREATED not in roles):
        check_subject(study, session.subject)
    elif study.manifest.settings.actions:
        session.subject.expect_calls()


def intervene_on(
    session: Session,
    folder: Path,
    plan: Plan,
    sentences: Sequence[int],
    chosen: str,
    roles: Collection[str] = ARMS,
    stored_baseline: bool = False,
) -> bool:
    """Draws the arms with those `roles`: a transplant's baseline may need another model than the rest."""
    check_study(session, folder, plan, roles)
    with Writer.open(folder) as writer:
        study = Study(folder)
        if plan.by_similarity and plan.text is None:
            for rare in filter(None, (rarity(study, each, plan.threshold) for each in sentences)):
                session.progress.tell(str(rare))
        design = Design(study.manifest, plan, session)
        arms = [(each, design.baseline(each)) for each in sentences if BASELINE in roles]
        arms += [(each, arm) for each in sentences if TREATED in roles for arm in design.treated(each)]
        held = study.read(INTERVENED)
        names, drawn = _draw(study, plan, session, [arm for _, arm in arms], held)
        old = study.read(
            INTERVENTIONS, ["sentence", "condition", "surprise"], filters=[("intervention", "==", plan.id)]
        )
        known = {(sentence, name): surprise for sentence, name, surprise in old.to_numpy().tolist()}
        rows = [
            {
                "sentence": sentence,
                "arm": arm.role,
                "condition": name,
                "about": arm.about,
                "surprise": known[sentence, name] if (sentence, name) in known else arm.surprise(),
            }
            | {"cut": arm.condition and arm.condition.cut, "model": session.subject.record.label}
            for (sentence, arm), name in zip(arms, names, strict=True)
        ]
        if stored_baseline:
            own = {"arm": BASELINE, "condition": ROLLOUTS.name, "about": "the study's own rollouts"}
            rows += [
                own | {"sentence": each, "cut": each + 1, "model": study.manifest.model.label}
                for each in sentences
            ]
        new = pd.DataFrame(rows).assign(
            intervention=plan.id,
            kind=plan.kind,
            what=plan.what,
            chosen=chosen,
            tries=plan.tries,
            threshold=plan.threshold if plan.by_similarity else None,
        )
        hosts = {name: arm.host for (_, arm), name in zip(arms, names, strict=True) if arm.host}
        _store(
            study,
            writer,
            new,
            pd.concat([held, drawn]),
            {name: host.model_dump_json() for name, host in hosts.items()},
        )
    return not plan.function  # so that a cluster does not skip it next time


def drawn_conditions(study: Study, plan: Plan, roles: Collection[str]) -> set[str]:
    arms = study.read(INTERVENTIONS, filters=[("intervention", "==", plan.id)])
    return set(arms["condition"][arms["arm"].isin(roles)].dropna())


def _draw(
    study: Study, plan: Plan, session: Session, arms: Sequence[Arm], held: pd.DataFrame
) -> tuple[list[str | None], pd.DataFrame]:
    """The name of each arm's condition, and the rollouts that the study lacks."""
    manifest, subject = study.manifest, session.subject
    sampling = sampling_of(manifest.settings, max_tokens=plan.max_tokens, seed=plan.seed)
    made = [subject.record.fingerprint, subject.record.dtype, asdict(sampling)]
    names = [arm.condition and digest([made, arm.condition.purpose, arm.keyed])[:12] for arm in arms]
    stored = set(held[_PLACE].itertuples(index=False, name=None))
    # Arms that one model draws share a batch.
    batches: defaultdict[object, dict[tuple[str, int, int], tuple[Arm, Draw]]] = defaultdict(dict)
    for arm, name in zip(arms, names, strict=True):
        key = arm.alteration.key, arm.host is None
        for index in range(plan.rollouts):
            if arm.condition and name and (place := (name, arm.condition.cut, index)) not in stored:
                batches[key][place] = arm, (arm.condition, index)
    parts = [held[:0]]
    for batch in batches.values():
        wanted, draws = zip(*batch.values(), strict=True)
        change, host = wanted[0].alteration, wanted[0].host or manifest
        model = subject if change is INTACT else subject.altered(change)
        drawer = Drawer(
            model,
            sampling,
            session.progress,
            manifest.settings.open_ended,
            actions=Actions.of(host),
            decomposition=Decomposition.of(host),
        )
        rows = drawer.draw(draws, f"Intervening in {study.path.name}").assign(
            condition=[place[0] for place in batch]
        )
        parts.append(
            rows.assign(text=[arm.lead + text for arm, text in zip(wanted, rows["text"], strict=True)])
        )
    rows = pd.concat(parts, ignore_index=True)
    judge = session.raters.judge.of(manifest)
    rows["group"] = grouped(judge, manifest.question, manifest.target, rows["answer"])
    return _named_by_result(arms, names, rows) if plan.function else (names, rows)


def _named_by_result(
    arms: Sequence[Arm], names: Sequence[str | None], rows: pd.DataFrame
) -> tuple[list[str | None], pd.DataFrame]:
    """Nothing identifies what a function does, so it is asked each time. The memo store has the draws."""
    ruled = {name for arm, name in zip(arms, names, strict=True) if arm.role == TREATED}
    renamed = {name: digest([name, rows["text"][rows["condition"] == name].tolist()])[:12] for name in ruled}
    return [renamed.get(name, name) for name in names], rows.assign(
        condition=rows["condition"].replace(renamed)
    )


def _store(
    study: Study, writer: Writer, new: pd.DataFrame, rollouts: pd.DataFrame, hosts: dict[str | None, str]
) -> None:
    old = study.read(INTERVENTIONS)
    first = new.iloc[0]
    # The anchor may be another sentence by now. What was found at the old one stays, under its number.
    left = (old["intervention"] == first["intervention"]) & (old["chosen"] == first["chosen"])
    left &= ~old["sentence"].isin(new["sentence"])
    old.loc[left, "chosen"] = old["sentence"][left].map("sentence {}".format)
    arms = pd.concat([old, new]).drop_duplicates(_ROW, keep="last")
    hosted = pd.concat([study.read(TRANSPLANTS), pd.DataFrame(hosts.items(), columns=TRANSPLANTS.columns)])
    used = set(arms["condition"])
    with writer.together():
        if len(hosted):
            writer.write(TRANSPLANTS, hosted[hosted["condition"].isin(used)].drop_duplicates("condition"))
        writer.write(
            INTERVENED, rollouts[rollouts["condition"].isin(used)].drop_duplicates(_PLACE).sort_values(_PLACE)
        )
        writer.write(INTERVENTIONS, arms)
