"""Which studies take part, and under which condition each stands."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import pandas as pd

from ...errors import AnchorlabError
from ...memo import digest
from ...outcomes import Terms, definition, outcome_in_force, outcome_names
from ...study import Results, Studies, Study, Traits, by_name, usable
from .written import has_outcomes, only_scores


class _Folder(Results):
    def __init__(self, studies: Studies, outcome: str | None) -> None:
        super().__init__(studies)
        self._outcome = outcome

    @cached_property
    def outcomes(self) -> dict[str, Traits]:
        """What keeps the effects of two studies apart, whatever their conditions."""

        def of(name: str) -> Traits:
            study = self.studies[name]
            if self._outcome is not None and self._outcome not in outcome_names(study):
                return {}
            rated = outcome_in_force(study, self._outcome)
            unrated = (
                "the source's" if study.manifest.settings.open_ended else Terms.of(study.manifest).result
            )
            return {
                "outcome": rated or f"({unrated})",
                "outcome's definition": rated and definition(study, rated),
                "rollouts": "unpublished" if only_scores(study, self._outcome) else None,
            }

        return {name: found for name, found in usable(self.studies, of).items() if found}

    def traits(self, name: str) -> Traits | None:
        return self.outcomes.get(name)

    def grouped(self) -> dict[str, list[str]]:
        """Without the warning that `groups` gives: the notices are said once, with the result's own."""
        return self._split[0]


class Conditions:
    """The groups of each folder, under its label. A folder with no label has the empty one."""

    def __init__(self, given: Mapping[str, Studies], outcome: str | None) -> None:
        if not given:
            raise AnchorlabError("the mapping of conditions is empty")
        self.outcome = outcome
        self._folders = {str(label): _Folder(each, outcome) for label, each in given.items()}
        every = [study for folder in self._folders.values() for study in folder.studies.values()]
        path, count = Counter(study.path.resolve() for study in every).most_common(1)[0]
        if count > 1:
            raise AnchorlabError(f"{path} is in two conditions")
        self.studies: dict[str, Study] = by_name(every)
        self._names = {study.path: name for name, study in self.studies.items()}
        self.labels = [
            (label, [self._names[study.path] for study in folder.studies.values()])
            for label, folder in self._folders.items()
        ]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """By study: its `condition`, `question`, the `kind` of its outcome, and how that is `known`."""
        found = {}
        for label, folder in self._folders.items():
            for group, members in (groups := folder.grouped()).items():
                condition = f"{label}: {group}" if label and len(groups) > 1 else label or group
                for own in members:
                    study, kind = folder.studies[own], digest(folder.outcomes[own])
                    known = "rollouts" if has_outcomes(study, self.outcome) else None
                    known = "published" if only_scores(study, self.outcome) else known
                    found[self._names[study.path]] = condition, study.manifest.question, kind, known
        if not found:
            raise AnchorlabError(f"none of these studies has the outcome {self.outcome!r}")
        return pd.DataFrame(found.values(), list(found), ["condition", "question", "kind", "known"])

    def notices(self) -> list[str]:
        lines = [
            f"{label}: " * bool(label) + line.replace("groups that are never pooled", "conditions")
            for label, folder in self._folders.items()
            for line in folder.notices()
        ]
        lacking = len(self.studies) - sum(len(folder.outcomes) for folder in self._folders.values())
        said = f"{lacking} of {len(self.studies)} studies are left out, as they lack that outcome."
        return lines + [said] * (lacking > 0 and self.outcome is not None)
