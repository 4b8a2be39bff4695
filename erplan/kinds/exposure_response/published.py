"""The rows of the method `xgboost_shap`: the exposure-response paper's workflow."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from erplan.inference.proportions import quantile_bins, reliability
from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.exposure_curve import Exposed
from erplan.kinds.exposure_response.grid import Grid, exposure_bins
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.prepare import Exposure
from erplan.kinds.exposure_response.shap_resampling import Explainer, bin_means, spread_of
from erplan.learners.encoding import Encoder
from erplan.learners.folds import assign_folds
from erplan.learners.penalised import mean
from erplan.parallel import spread
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import Trial, levels_of

METHOD = "xgboost_shap"
MOST_PLOTTED = 6  # the exposure, then confounders, then the most important other covariates


def add_published(
    results: Results, trial: Trial[Exposure], data: Exposed, grid: Grid, options: ExposureResponseOptions, seed: Seed
) -> None:
    variables = pl.DataFrame([pl.Series(options.exposure, data.exposure), *trial.covariates])
    encoder, binary = Encoder.of(variables, impute=False), trial.outcome.type == "binary"
    boosting, strata = Boosting(encoder(variables), data.y, binary), trial.outcome.events & data.risk
    settings = boosting.tuned(
        assign_folds(5, (seed / "tuning").rng(), strata, data.clusters), (seed / "tuning").integer
    )
    for name, value in settings.items():
        results.add(METHOD, "setting", variable=name, estimate=value)

    explainer = Explainer([boosting], settings, encoder.owners, data.clusters)
    margin, shap = explainer.crossed(assign_folds(10, (seed / "folds").rng(), strata, data.clusters), seed / "folds")
    ((inside, curve),) = spread("fitting XGBoost", partial(boosting.on_all_rows, settings, grid.points), [seed.integer])
    for group, found in (("out of sample", margin), ("in sample", inside)):
        results.add(METHOD, "auroc" if binary else "r_squared", group=group, estimate=boosting.score(found))
        for level, statistics in reliability(expit(found), data.y) if binary else ():
            results.add(METHOD, "reliability", statistics, group=group, level=level)
    grid.add(results, METHOD, [{"estimate": value} for value in curve])

    importance, names = np.abs(shap).mean(0), variables.columns
    for name, value in zip(names, importance):
        results.add(METHOD, "importance", variable=name, estimate=value)
    confounders = {role.node for role in trial.identification.roles if role.role == "confounder"}
    order = sorted(range(len(names)), key=lambda j: (j > 0, names[j] not in confounders, -importance[j]))
    plotted = np.array(order[:MOST_PLOTTED])
    samples = explainer.resampled(options.bootstrap, plotted, seed / "bootstrap")
    each = [pl.DataFrame({"subject": trial.table.subjects(), "predicted": mean(margin, binary)})]
    each += [pl.DataFrame({f"shap_{name}": values for name, values in zip(names, shap.T)})]
    results.files["predictions.csv"] = pl.DataFrame([column for part in each for column in part])
    truths = options.truth.effects if options.truth else {}
    results.files["shap.csv"] = pl.concat(
        _add_dependence(results, trial, variables[names[j]], samples[:, :, k], truths.get(names[j]), is_exposure=j == 0)
        for k, j in enumerate(plotted)
    )


def _add_dependence(
    results: Results,
    trial: Trial[Exposure],
    variable: pl.Series,
    samples: np.ndarray,
    truth: str | None,
    is_exposure: bool,
) -> pl.DataFrame:
    """Add a variable's SHAP values by decile or level, and return them by patient.

    `spread_lower` and `spread_upper` hold 95% of the bootstrap samples. They are no confidence interval for the effect.
    """
    values = variable.to_physical().cast(pl.Float64).to_numpy()
    known, bins, names = ~np.isnan(values), np.full(len(values), -1), levels_of(variable)
    if is_exposure:
        bins, names = exposure_bins(values, 10)
    elif names:
        bins[known] = values[known]
    else:
        bins[known] = quantile_bins(values[known], 10)
        names = [str(k + 1) for k in range(bins.max() + 1)]
    true = np.full(len(values), np.nan) if truth is None else trial.table.numbers(truth).to_numpy()
    true = true - true.mean()
    keys = ("estimate", "spread_lower", "spread_upper")
    for index, (name, *found) in enumerate(zip(names, *spread_of(bin_means(samples, bins)).values())):
        inside = bins == index
        statistics = dict(zip(keys, found)) | {"n": inside.sum()} | ({"truth": true[inside].mean()} if truth else {})
        at = None if levels_of(variable) else np.median(values[inside])
        results.add(METHOD, "shap", statistics, variable=variable.name, level=name, at=at)
    each = {"subject": trial.table.subjects(), "variable": variable.name, "value": values, "bin": bins + 1}
    return pl.DataFrame(each | spread_of(samples) | {"truth": true}, nan_to_null=True)
