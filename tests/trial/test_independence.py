import numpy as np
import polars as pl

from erplan.trial.independence import independence_p_value


def test_the_independence_test_keeps_its_size_under_a_curved_cause_and_finds_an_edge():
    rng, p = np.random.default_rng(4), []
    for strength in [0] * 200 + [0.5]:
        z = rng.normal(size=300)
        a = z**2 + rng.normal(size=300)
        b = pl.Series(
            "b", np.where(z**2 + strength * a + rng.normal(size=300) > 1, "high", "low"), pl.Enum(["high", "low"])
        )
        p.append(independence_p_value(pl.Series("a", a), b, [pl.Series("z", z)], np.arange(300)))
    assert np.mean(np.array(p[:-1]) < 0.05) < 0.09 and p[-1] < 0.001
