import numpy as np
import pytest
from sklearn import metrics

from erplan.kinds.adverse_events.grade_scores import Forecast


def test_grade_scores_are_scikit_learns():
    rng = np.random.default_rng(7)
    probabilities, y = rng.dirichlet([3, 2, 1], 200), rng.integers(0, 3, 200)
    forecast, said = Forecast(probabilities, y, 0 * y, np.arange(200) // 4), probabilities.argmax(1)
    ours = {(term, grade): found["estimate"] for term, grade, found in forecast.classification(rng)}
    assert ours["weighted_f1", None] == pytest.approx(metrics.f1_score(y, said, average="weighted"))
    assert ours["macro_f1", None] == pytest.approx(metrics.f1_score(y, said, average="macro"))
    assert ours["precision", 2] == pytest.approx(metrics.precision_score(y, said, average=None)[2])
    assert forecast.log_losses().mean() == pytest.approx(metrics.log_loss(y, probabilities))
    assert forecast.of_a_rise().auroc() == pytest.approx(metrics.roc_auc_score(y > 0, 1 - probabilities[:, 0]))
    assert Forecast(np.array([[0.5, 0.3, 0.2]]), np.array([0]), y, y).ranked_probability_scores() == pytest.approx(
        [0.145]
    )
