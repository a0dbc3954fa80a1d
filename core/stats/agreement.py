"""How far two sets of labels for the same items agree."""

import pandas as pd

from .estimates import Estimate, wilson


def agreement_and_kappa(first: pd.Series, second: pd.Series) -> tuple[Estimate, Estimate]:
    """The share of the items with both labels on which they agree, and Cohen's kappa.

    The intervals take items as independent, which the sentences of one trace are not quite.
    """
    both = first.notna() & second.notna()
    first, second, n = first[both], second[both], int(both.sum())
    if not n:
        return Estimate(), Estimate()
    hits = int((first == second).sum())
    observed = [hits / n, *map(float, wilson(hits, n))]
    chance = float((first.value_counts() * second.value_counts()).sum() / n**2)
    # Chance agreement is held fixed, so the interval keeps a width even at perfect agreement.
    kappas = [max((share - chance) / (1 - chance), -1.0) for share in observed] if chance < 1 else []
    return Estimate._make([*observed, n]), Estimate._make([*kappas, n]) if kappas else Estimate(n=n)
