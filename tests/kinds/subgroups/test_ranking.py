import numpy as np
import pytest

from erplan import r
from erplan.inference.estimate import Estimate
from erplan.kinds.subgroups.ranking import Ranking
from erplan.kinds.subgroups.splits import Splits
from erplan.seeds import Seed


def test_rate_its_curve_and_calibration_are_grfs_and_lms():
    rng = np.random.default_rng(0)
    priority = rng.normal(size=500).round(1)
    scores = priority + 2 * rng.normal(size=500)
    rate, toc, slope = r.call(
        """function(scores, priority) {
          rate <- grf::rank_average_treatment_effect.fit(scores, priority, R = 1000)
          fit <- lm(scores ~ priority)
          list(c(rate$estimate, rate$std.err), rate$TOC$estimate[3],
               c(unname(coef(fit)[2]), sqrt(sandwich::vcovHC(fit, "HC0")[2, 2])))
        }""",
        scores=scores,
        priority=priority,
    )
    ranking = Ranking(scores, priority, np.ones(500, int))
    assert [ranking.rate().mean(), ranking.targeting(0.3).mean()] == pytest.approx([rate[0], toc[0]])
    assert ranking.rate().std() / 500**0.5 == pytest.approx(rate[1], rel=0.3)
    assert [ranking.calibration().value, ranking.calibration().se] == pytest.approx(slope)


def test_the_policy_gain_is_the_value_of_the_rule_less_that_of_treating_all():
    scores, benefit = np.array([3.0, -2, 1, -4]), np.array([1.0, -1, -1, 2])
    gain = Ranking(scores, benefit, np.ones(4, int)).gain_over_treating_all().mean()
    assert gain == (3 - 4) / 4 - (3 - 2 + 1 - 4) / 4


def test_every_patient_takes_every_place_equally_often():
    splits = Splits.of(np.arange(103) % 2, 5, 1, Seed(0))
    places = np.sort([splits.places(sequence) for sequence in splits.sequences], axis=0)
    assert (places.T == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]).all()


def test_a_learner_that_overfits_gains_no_false_rate_over_the_sequences():
    rng, rejected = np.random.default_rng(1), []
    splits = Splits.of(np.zeros(90), 3, 1, Seed(0))
    for _ in range(300):
        x, scores, rates = rng.normal(size=90), rng.normal(size=90), []
        for places in map(splits.places, splits.sequences):
            benefit = x * np.array([x[places < k] @ scores[places < k] for k in range(3)])[places]
            later = places > 0
            rates.append(Estimate.mean_of(Ranking(scores[later], benefit[later], places[later]).rate()))
        rejected.append(splits.combined(rates).p_value() < 0.05)
    assert np.mean(rejected) <= 0.05
