import numpy as np
import polars as pl
import pytest

from erplan.kinds.adverse_events.drivers import ExplainedVisits
from erplan.results import Results

X = np.random.default_rng(0).standard_normal(300)
SITE = pl.Series(np.array(["a", "b", "c"])[np.arange(300) % 3], dtype=pl.Enum(["a", "b", "c"]))
IS_MISSING = np.arange(300) % 4 == 0


@pytest.mark.parametrize(
    ("values", "effect", "expected"),
    [
        (X, X, "higher"),
        (X, -np.exp(X), "lower"),
        (X, X > 0.8, "higher"),
        (X, np.abs(X), "both ends"),
        (X, np.abs(X) < 0.5, "middle"),
        (np.where(IS_MISSING, np.nan, X), IS_MISSING, "unclear"),
        (SITE, (SITE == "b").to_numpy(), ("one level", "b")),
        (1.0 * (X > 0), X <= 0, ("one level", "0")),
    ],
)
def test_a_direction_is_the_shape_of_the_inputs_effect_on_the_expected_grade(values, effect, expected):
    phi = effect - effect.mean()
    shap = np.stack([-phi, np.zeros(300), phi], axis=1)[:, None]
    frame = pl.DataFrame({"x": values}, nan_to_null=True)
    results = Results()
    ExplainedVisits(np.arange(300), np.ones(300, bool), shap, frame, ("0", "1", "2")).add_directions(results)
    group, level = results.table("a").filter(term="direction").select("group", "level").row(0)
    assert expected in (group, (group, level))
