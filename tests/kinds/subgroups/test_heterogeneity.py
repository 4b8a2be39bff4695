import numpy as np
import pytest

from erplan import r
from erplan.kinds.subgroups.heterogeneity import Judged


def test_rate_and_its_curve_are_grfs():
    rng = np.random.default_rng(0)
    priority = rng.normal(size=500).round(1)
    scores = priority + 2 * rng.normal(size=500)
    theirs = r.call(
        """function(scores, priority) {
          rate <- grf::rank_average_treatment_effect.fit(scores, priority, R = 1000)
          list(c(rate$estimate, rate$std.err), rate$TOC$estimate[3])
        }""",
        scores=scores,
        priority=priority,
    )
    judged = Judged(scores, priority, np.ones(500, int), np.ones(500))
    assert [judged.rate().mean(), judged.targeting(0.3).mean()] == pytest.approx([theirs[0][0], theirs[1][0]])
    assert judged.rate().std() / 500**0.5 == pytest.approx(theirs[0][1], rel=0.3)


def test_the_heterogeneity_test_keeps_its_size_with_a_learner_that_overfits():
    rng, folds, rejected = np.random.default_rng(1), np.arange(200) % 5, []
    for _ in range(1500):
        x, scores = rng.normal(size=(200, 1)), 1 + rng.normal(size=200)
        benefit = np.choose(folds, [x @ (x[folds < k].T @ (scores[folds < k] - 1)) for k in range(5)])
        rejected.append(
            Judged(scores[folds > 0], benefit[folds > 0], folds[folds > 0], np.ones(160)).heterogeneity()["p_value"]
            < 0.05
        )
    assert 0.035 < np.mean(rejected) < 0.065
