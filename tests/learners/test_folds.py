import numpy as np

from erplan.learners.folds import assign_folds


def test_folds_keep_patients_together_and_spread_a_rare_class():
    rng = np.random.default_rng(0)
    patients, rare = np.arange(60).repeat(3), np.isin(np.arange(180), [0, 31, 62, 93, 124])
    folds = assign_folds(5, rng, rare, patients)
    assert sorted(folds[rare]) == [0, 1, 2, 3, 4] and (folds.reshape(-1, 3).std(1) == 0).all()
