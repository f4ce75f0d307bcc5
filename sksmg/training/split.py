"""The rows that are held out of training."""

import numpy as np

from sksmg.graphs.packed import Index


def hold_out(
    n: int, fraction: float, seed: int, turn: int, strata: np.ndarray, groups: np.ndarray | None
) -> tuple[Index, Index]:
    """Training and validation rows. Each `turn` holds out the next slice of one shuffle.

    Groups are kept whole. Without groups, each stratum gives its share. A stratum is never held
    out entirely, so a class with one member is trained on.
    """
    rng = np.random.default_rng(seed)
    held = np.zeros(n, dtype=bool)
    if groups is None:
        order = rng.permutation(n)
        order = order[np.argsort(strata[order], kind="stable")]
        # An even comb over the rows, sorted by stratum.
        phase = (np.arange(n + 1) + 0.5 + turn) * fraction
        held[order[np.diff(np.floor(phase + 0.5)) > 0]] = True
        if not held.any():
            held[order[np.argmax(np.bincount(strata)[strata[order]])]] = True
        for stratum in np.setdiff1d(strata, strata[~held]):
            held[np.argmax(strata == stratum)] = False
    else:
        sizes = np.bincount(groups)
        wanted = max(1, round(fraction * n))
        order = np.roll(rng.permutation(len(sizes)), -max(1, round(fraction * len(sizes))) * turn)
        # The groups that do not fit come last, smallest first, in case no other can be taken.
        large = sizes[order] > wanted
        order = np.concatenate([order[~large], order[large][np.argsort(sizes[order[large]])]])
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
        totals = np.bincount(strata)
        left, taken = totals, 0
        for group in order:
            own = np.bincount(strata[members[group]], minlength=len(left))
            # Scores such as ROC-AUC need every class, which is worth a larger split.
            room = 2 * wanted if own[left == totals].any() else wanted
            if (not taken or taken + sizes[group] <= room) and (own < left)[own > 0].all():
                held[members[group]] = True
                left, taken = left - own, taken + sizes[group]
    return np.flatnonzero(~held), np.flatnonzero(held)
