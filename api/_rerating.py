"""Rating a study's new rollouts as its earlier ones were rated."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import pandas as pd
from pydantic import BaseModel, ValidationError

from .core.errors import AnchorlabError, count_of
from .core.memo import Memo
from .core.outcomes import (
    ANSWERS,
    FAILED,
    OUTCOMES,
    ROLLOUTS,
    definition,
    is_scorers,
    outcome_in_force,
    read_ratings,
    responses,
    store_ratings,
)
from .core.progress import Progress
from .core.study import Study, Writer
from .raters.endpoints import find_endpoint
from .raters.outcome_rules import TagRule, ToolRule
from .raters.outcomes import Function, NumberQuestion, Outcome, definition_of, pending_outcome, rate_outcome
from .raters.panel import open_rater
from .raters.service import Rater, was_used

_PLACE = ["table", "cut", "index", "edit", "checksum"]
_TRIED = 64  # rollouts that show how an outcome without a recipe was rated


class Recipe(BaseModel):
    """How an outcome was rated. With no question, tool or tag, it was by a function, which is not stored."""

    question: str | None = None
    number: bool = False
    rater: str | None = None
    tool: str | None = None
    arguments: str | None = None
    tag: str | None = None
    labels: tuple[str, ...] = ()
    include_reasoning: bool = False
    include_cut_off: bool = False

    @classmethod
    def of(
        cls, outcome: Outcome, rater: Rater | None, include_reasoning: bool, include_cut_off: bool
    ) -> Self:
        recipe = cls(include_reasoning=include_reasoning, include_cut_off=include_cut_off)
        if isinstance(outcome, str | NumberQuestion):
            recipe.question, recipe.number = (
                (outcome, False) if isinstance(outcome, str) else (outcome.name, True)
            )
            recipe.rater = rater.name if rater else None
        elif isinstance(outcome, ToolRule):
            recipe.tool, recipe.arguments = outcome.tool, outcome.arguments
        elif isinstance(outcome, TagRule):
            recipe.tag, recipe.labels = outcome.given
        return recipe

    def outcome(self) -> Outcome | None:
        if self.question is not None:
            return NumberQuestion(self.question) if self.number else self.question
        if self.tool is not None:
            return ToolRule(self.tool, self.arguments)
        return None if self.tag is None else TagRule(self.tag, self.labels)


def rated_rows(rows: pd.DataFrame, outcome: Outcome, question: str, rater: Rater | None) -> pd.DataFrame:
    """Rows of `responses`, with a rating in the place of each response."""
    texts = rows["response"].dropna()
    found = rate_outcome(outcome, question, texts.tolist(), rater=rater)
    given = {place: rating for place, rating in zip(texts.index, found, strict=True) if rating}
    rated = pd.DataFrame(list(given.values()), list(given), ["number", "decided_by", "detail"])
    rows = rows.drop(columns="response").assign(answered=rows.index.isin(rated.index))
    return rows.join(rated.astype({"number": float}))


def trusted(held: str, named: str | None, memo: Memo, role: str) -> str:
    """The rater that a study names is called only if the user has named it too, now or with this cache."""
    if named and find_endpoint(named).name == held:
        return named
    if not was_used(held, memo):
        raise AnchorlabError(f"{role} {held}; if you trust it, name that rater with --rater")
    return held


def judge_of(study: Study, named: str | None, memo: Memo) -> str | None:
    """Who is to judge a study's new answers."""
    held = next(iter(study.read(ANSWERS, ["rater"])["rater"].dropna()), None)
    return named or (held and trusted(held, None, memo, f"the answers of {study.path} were judged by"))


@dataclass(frozen=True)
class Rating:
    """An outcome, and all that it takes to rate it."""

    name: str
    outcome: Outcome
    rater: str | None
    shown: tuple[bool, bool]  # the reasoning; rollouts that were cut off

    def __call__(self, study: Study, writer: Writer, memo: Memo, progress: Progress) -> None:
        """Ratings of this name that were made in another way are replaced, as `rate` replaces them."""
        recipe = Recipe.of(self.outcome, Rater(self.rater, memo) if self.rater else None, *self.shown)
        held = study.read(OUTCOMES, ["definition", "recipe"], filters=[("outcome", "==", self.name)])
        same = held[:1].to_numpy().tolist() == [[definition_of(self.outcome), recipe.model_dump_json()]]
        self.add(study, writer, memo, progress, afresh=not same)

    def add(
        self,
        study: Study,
        writer: Writer,
        memo: Memo,
        progress: Progress,
        tables: str = "",
        afresh: bool = False,
    ) -> None:
        """Rates what has no rating, in the tables whose names match that pattern."""
        held = study.read(OUTCOMES, filters=[("outcome", "==", self.name)])[: 0 if afresh else None]
        settled = held[held["number"].notna() | held["value"].notna() | ~held["answered"]]
        rows = responses(study, *self.shown)
        rows = rows[rows["table"].str.match(tables) & ~_places(rows).isin(_places(settled))]
        if rows.empty:
            return
        with open_rater(self.rater, memo, progress) as llm:
            new = rated_rows(rows, self.outcome, study.manifest.question, llm)
            recipe = Recipe.of(self.outcome, llm, *self.shown).model_dump_json()
        kept = held[~_places(held).droplevel(-1).isin(_places(new).droplevel(-1))]
        every = pd.concat([kept, new], ignore_index=True).assign(recipe=recipe)
        asked = (None if afresh else definition(study, self.name)) or definition_of(self.outcome)
        store_ratings(study, writer, self.name, asked, every, in_place=not afresh)
        if len(failed := new["detail"][new["answered"] & new["number"].isna()]):
            lost = count_of(len(failed), "rating failed and is", "ratings failed and are")
            progress.note(f"{lost} left out; the same command retries: {failed.iloc[0]}")


class Rerating:
    """Creating one checks that new rollouts can be rated, before any is drawn."""

    def __init__(
        self, study: Study, name: str, function: Function | None, rater: str | None, memo: Memo
    ) -> None:
        self._study, self._name, self._memo = study, name, memo
        ratings, self._definition = read_ratings(study, name), definition(study, name)
        if function and self._definition not in (None, definition_of(function)):
            raise AnchorlabError(
                f"{name!r} in {study.path} was not rated by this function: rate it again first"
            )
        recipe = self._recorded(ratings) or self._inferred(ratings, function)
        if (outcome := function or recipe.outcome()) is None:
            raise AnchorlabError(
                f"{name!r} in {study.path} was rated by a function: in Python, pass that as outcome="
            )
        rater = recipe.rater and trusted(recipe.rater, rater, memo, f"{name!r} in {study.path} was rated by")
        if rater:
            find_endpoint(rater).key()
        self.rating = Rating(name, outcome, rater, (recipe.include_reasoning, recipe.include_cut_off))

    @classmethod
    def needed(
        cls, study: Study, name: str | None, function: Function | None, rater: str | None, memo: Memo
    ) -> Self | None:
        """None for answers, actions and a task's scores, which come with the rollouts."""
        name = outcome_in_force(study, name)
        return None if name is None or is_scorers(study, name) else cls(study, name, function, rater, memo)

    def __call__(self, tables: str, progress: Progress) -> None:
        """Rates what has no rating, in the tables whose names match that pattern."""
        with Writer.open(self._study.path) as writer:
            self.rating.add(self._study, writer, self._memo, progress, tables)

    def _recorded(self, ratings: pd.DataFrame) -> Recipe | None:
        with suppress(StopIteration, ValidationError):
            return Recipe.model_validate_json(next(iter(ratings["recipe"].dropna())))
        return None

    def _inferred(self, ratings: pd.DataFrame, function: Function | None) -> Recipe:
        """Earlier releases recorded none. It is the one that gives the stored ratings, with no new call."""
        study = self._study
        ratings = ratings[
            (ratings["table"] == ROLLOUTS.name)
            & ratings["number"].notna()
            & (ratings["decided_by"] != "user")
        ]
        by = str(next(iter(ratings["decided_by"]), "function")).removesuffix(FAILED)
        if by.startswith("function") and not function:
            return Recipe()
        outcome: Outcome = function or self._definition or self._name
        llm = None if function else Rater(by, self._memo)
        for with_reasoning in (False, True):
            rows = (
                responses(study, with_reasoning)
                .query("table == 'rollouts'")
                .astype({"cut": int, "index": int})
            )
            rows = rows.merge(ratings[["cut", "index", "number"]]).dropna(subset="response")
            rows = rows.iloc[:: len(rows) // _TRIED + 1]
            if len(rows) and not pending_outcome(
                outcome, study.manifest.question, list(rows["response"]), rater=llm
            ):
                again = rated_rows(rows.drop(columns="number"), outcome, study.manifest.question, llm)
                if again["number"].equals(rows["number"]):
                    return Recipe.of(outcome, llm, with_reasoning, False)
        raise AnchorlabError(
            f"{study.path} does not record how {self._name!r} was rated: repeat that `anchorlab rate` first"
        )


def _places(rows: pd.DataFrame) -> pd.MultiIndex:
    places = rows[_PLACE].astype({"cut": "Int64", "index": "Int64", "checksum": "Int64"})
    return pd.MultiIndex.from_frame(places.astype(object).fillna("").astype(str))
