"""Multiple imputation of missing confounders, by chained equations (van Buuren 2018).

A median and a marker leave the patients who lack a confounder unadjusted, so the confounding stays. Here each missing
value is drawn given the other covariates, the treatment or exposure, and the outcome. That holds if values are missing
at random given those. scikit-learn's IterativeImputer cannot draw a category.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from erplan.data.outcome import Outcome
from erplan.models.design import Covariates, standardised
from erplan.models.risk_sets import LifeTable
from erplan.seeds import Seed
from erplan.trial.checked import Cause, Trial

IMPUTATIONS = 20  # enough where up to a fifth of the information is missing (White, Royston and Wood 2011)
_CYCLES = 5  # through the incomplete confounders, where there are several
_NEIGHBOURS = 5


def completed(trial: Trial[Cause], cause: np.ndarray, seed: Seed) -> list[Trial[Cause]]:
    """The trial with its confounders filled in, once for each imputation; or just itself, where none is missing.

    `cause` has columns for the treatment or the exposure as the analysis models it. Pool what each trial gives with
    `inference.rubin.pooled`.
    """
    if not trial.to_impute:
        return [trial]
    cause = standardised(cause, cause)
    outcome = _as_predictors(trial.outcome)
    interactions = (cause[:, :, None] * outcome[:, None, :]).reshape(len(cause), -1)
    known = np.column_stack([np.ones(len(cause)), cause, outcome, interactions])
    frames = [_imputed(trial.covariates, trial.to_impute, known, (seed / k).rng()) for k in range(IMPUTATIONS)]
    return [replace(trial, covariates=frame, to_impute=()) for frame in frames]


def _as_predictors(outcome: Outcome) -> np.ndarray:
    """A time to event enters as the event and the Nelson-Aalen hazard up to that time (White and Royston 2009)."""
    if outcome.event is not None:
        table = LifeTable.of(outcome.y, outcome.event)
        hazard = np.cumsum(table.events / table.at_risk)[table.times.searchsorted(outcome.y)]
        parts = [outcome.event, hazard, outcome.competing]
    else:
        parts = [outcome.y, outcome.time_at_risk]
    predictors = np.column_stack([part for part in parts if part is not None]).astype(float)
    return standardised(predictors, predictors)


def _imputed(frame: pl.DataFrame, names: tuple[str, ...], known: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    """Every imputed value is that of a donor, a patient whose own was observed. The first donors are random."""
    current = frame
    for name in names:
        is_missing = frame[name].is_null().to_numpy()
        donors = rng.choice(np.flatnonzero(~is_missing), is_missing.sum())
        current = current.with_columns(_filled(frame[name], donors))
    for _ in range(_CYCLES if len(names) > 1 else 1):
        for name in names:
            others = Covariates.of(current.drop(name), len(frame)).design.matrix
            draw = _donors_of_a_category if isinstance(frame[name].dtype, pl.Enum) else _donors_of_a_number
            donors = draw(frame[name], np.hstack([known, others]), rng)
            current = current.with_columns(_filled(frame[name], donors))
    return current


def _filled(column: pl.Series, donors: np.ndarray) -> pl.Series:
    rows = np.arange(len(column))
    rows[column.is_null().to_numpy()] = donors
    return column.gather(rows)


def _donors_of_a_number(column: pl.Series, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A local residual draw (Schenker and Taylor 1996), rounded to the nearest value that some patient has.

    Two things are predicted: the value v, and its distance |v - median|. Where a confounder acts in a U shape, only the
    second can be. A neighbour is drawn from the five patients whose predictions are nearest, in units of the residual
    SDs s_1 and s_2. With g_1 and g_2 as the patient's predictions less the neighbour's, the draw is

        v_neighbour + (g_1 / s_1^2 + sign(v_neighbour - median) g_2 / s_2^2) / (1 / s_1^2 + 1 / s_2^2).

    Without that shift it is predictive mean matching, which leaves confounding in the tails, where no neighbour is
    near. The missing patients' predictions come from a bootstrap sample, which carries the regression's uncertainty.
    """
    from scipy.spatial import KDTree

    values = column.to_numpy()
    median = np.nanmedian(values)
    observed = rng.permutation(np.flatnonzero(~np.isnan(values)))  # so that ties fall differently each time
    sample = rng.choice(observed, len(observed))
    targets = np.column_stack([values, np.abs(values - median)])
    predicted = x[observed] @ np.linalg.lstsq(x[observed], targets[observed])[0]
    wanted = x[np.isnan(values)] @ np.linalg.lstsq(x[sample], targets[sample])[0]
    s = np.maximum((targets[observed] - predicted).std(axis=0), 1e-3 * (values[observed].std() or 1))

    neighbours = _neighbours(predicted / s, wanted / s, rng)
    v = values[observed[neighbours]]
    g_1, g_2 = (wanted - predicted[neighbours]).T
    shifts = np.column_stack([g_1, np.sign(v - median) * g_2])
    drawn = v + np.average(shifts, axis=1, weights=1 / s**2)
    _, nearest = KDTree(values[observed, None]).query(drawn[:, None])
    return observed[nearest]


def _neighbours(points: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row of `wanted`, the index of one of the five nearest points."""
    from scipy.spatial import KDTree

    # With only categories to predict from, many patients tie. A slight jitter lets any of them be the nearest.
    tree = KDTree(rng.normal(points, 1e-6))
    count = min(_NEIGHBOURS, len(points))
    _, nearest = tree.query(rng.normal(wanted, 1e-6), k=list(range(1, count + 1)))
    return nearest[np.arange(len(wanted)), rng.integers(count, size=len(wanted))]


def _donors_of_a_category(column: pl.Series, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A level is drawn from a multinomial regression on a bootstrap sample. A slight ridge prevents separation."""
    from sklearn.linear_model import LogisticRegression

    is_missing = column.is_null().to_numpy()
    codes = column.to_physical().fill_null(0).to_numpy()
    sample = rng.choice(np.flatnonzero(~is_missing), (~is_missing).sum())
    levels, first_with_level = np.unique(codes[sample], return_index=True)
    if len(levels) == 1:
        return np.full(is_missing.sum(), sample[0])
    model = LogisticRegression(C=10, solver="newton-cholesky").fit(x[sample], codes[sample])
    drawn = rng.multinomial(1, model.predict_proba(x[is_missing])).argmax(axis=1)
    return sample[first_with_level[drawn]]
