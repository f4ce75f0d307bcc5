import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sksmg.training.split import hold_out

labelled = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=1, max_size=40)


@given(labelled, st.floats(0.01, 0.99), st.integers(0, 5), st.booleans())
def test_every_class_is_trained_on_and_no_group_is_split(rows, fraction, turn, grouped):
    strata, groups = (np.unique(part, return_inverse=True)[1] for part in zip(*rows, strict=True))
    kept, held = hold_out(len(rows), fraction, 0, turn, strata, groups if grouped else None)
    assert sorted([*kept, *held]) == list(range(len(rows)))
    assert set(strata[kept]) == set(strata)
    assert not (grouped and set(groups[kept]) & set(groups[held]))


def test_members_hold_out_different_rows():
    strata = np.arange(100) % 2
    for groups in None, np.arange(100) // 5:
        held = [hold_out(100, 0.1, 0, turn, strata, groups)[1] for turn in range(5)]
        assert len(np.unique(held)) == 50


def test_groups_of_one_class_each_still_give_both_classes():
    groups = np.arange(40) // 4
    for seed in range(5):
        held = hold_out(40, 0.1, seed, 0, groups % 2, groups)[1]
        assert np.bincount(groups[held] % 2).tolist() == [4, 4]
