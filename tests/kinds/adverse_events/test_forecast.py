import numpy as np
import pytest
from sklearn import metrics

from erplan.kinds.adverse_events.forecast import Confusion, Forecast, percentile_interval


@pytest.fixture
def forecast():
    rng = np.random.default_rng(7)
    return Forecast(rng.dirichlet([3, 2, 1], 200), rng.integers(0, 3, 200), np.zeros(200, int), np.arange(200) // 4)


def test_grade_scores_are_scikit_learns(forecast):
    y, said = forecast.y, forecast.probabilities.argmax(1)
    confusion = Confusion.of(forecast, np.random.default_rng(0))
    assert confusion.weighted_f1()[0] == pytest.approx(metrics.f1_score(y, said, average="weighted"))
    assert confusion.macro_f1()[0] == pytest.approx(metrics.f1_score(y, said, average="macro"))
    assert confusion.precision()[0] == pytest.approx(metrics.precision_score(y, said, average=None))
    assert confusion.recall()[0] == pytest.approx(metrics.recall_score(y, said, average=None))
    assert forecast.log_losses().mean() == pytest.approx(metrics.log_loss(y, forecast.probabilities))
    assert forecast.of_exceeding(0).auroc() == pytest.approx(
        metrics.roc_auc_score(y > 0, 1 - forecast.probabilities[:, 0])
    )


def test_the_ranked_probability_score_by_hand():
    one = np.array([0])
    score = Forecast(np.array([[0.5, 0.3, 0.2]]), one, one, one).ranked_probability_scores()
    assert score == pytest.approx([(0.5**2 + 0.2**2) / 2])


def test_a_rise_is_counted_from_each_visits_own_grade():
    current = np.array([0, 1])
    rise = Forecast(np.array([[0.5, 0.3, 0.2]] * 2), np.array([1, 1]), current, current).of_exceeding(current)
    assert rise.probabilities[:, 1] == pytest.approx([0.5, 0.2])
    assert list(rise.y) == [1, 0]


def test_repeating_each_visit_does_not_narrow_an_interval(forecast):
    repeated = forecast[np.arange(200).repeat(5)]
    once, often = (
        percentile_interval(Confusion.of(each, np.random.default_rng(0)).macro_f1(), 0.9)
        for each in (forecast, repeated)
    )
    assert often == pytest.approx(once)
    assert repeated.mean(repeated.log_losses()).se == pytest.approx(forecast.mean(forecast.log_losses()).se)


def test_the_scores_of_a_few_patients_have_no_limit_below_zero():
    zeros = np.zeros(3, int)
    few = Forecast(np.array([[0.99, 0.01]] * 3), np.array([0, 0, 1]), zeros, np.arange(3))
    assert few.mean_log_loss().interval()["lower"] == 0
    assert [few.mean_ranked_probability_score().interval()[limit] for limit in ("lower", "upper")] == [0, 1]
