import itertools

import numpy as np
import pytest

from erplan.kinds.adverse_events.shap_values import latin_hypercube, shap_values

rng = np.random.default_rng(0)


def tangled(x):
    return np.column_stack([x[:, 0] * x[:, 1] * x[:, 2] + np.maximum(x[:, 3], x[:, 4]), np.tanh(x.sum(axis=1))])


def test_few_inputs_get_the_shapley_values_of_brute_force_with_an_inputs_columns_kept_together():
    x, background, owners = rng.normal(size=(5, 5)), rng.normal(size=(3, 5)), np.array([0, 1, 2, 2, 3])

    def worth(coalition):
        return np.mean([tangled(np.where(np.isin(owners, coalition), x, b)) for b in background], axis=0)

    orders = list(itertools.permutations(range(4)))
    expected = np.zeros((5, 4, 2))
    for order in orders:
        for place, j in enumerate(order):
            expected[:, j] += (worth(order[: place + 1]) - worth(order[:place])) / len(orders)
    np.testing.assert_allclose(shap_values(tangled, x, background, owners, 0), expected, atol=1e-9)


def test_with_many_inputs_values_add_up_follow_the_seed_and_leave_numpys_generator_alone():
    x, background = rng.normal(size=(4, 40)), rng.normal(size=(6, 40))
    np.random.seed(5)
    first, again = (shap_values(tangled, x, background, np.arange(40), 1) for _ in range(2))
    assert np.random.random() == np.random.RandomState(5).random()
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first.sum(axis=1), tangled(x) - tangled(background).mean(axis=0), atol=1e-8)


def test_one_input_has_the_whole_difference_from_the_background():
    x, background = rng.normal(size=(3, 5)), rng.normal(size=(2, 5))
    found = shap_values(tangled, x, background, np.zeros(5, int), 0)
    np.testing.assert_allclose(found[:, 0], tangled(x) - tangled(background).mean(axis=0))


def test_the_background_covers_each_input_evenly_and_keeps_its_columns_together():
    values = rng.permuted(np.tile(np.arange(600.0), (2, 1)), axis=1).T
    background = latin_hypercube(np.column_stack([values, -values[:, 1]]), np.array([0, 1, 1]), values, rng)
    assert sorted(background[:, 0]) == sorted(background[:, 1]) == pytest.approx([50, 150, 250, 350, 450, 550], abs=1)
    assert list(background[:, 2]) == list(-background[:, 1])
