"""The error of erplan's extension of DeepRAB, and of each of its parts, as a ratio to grf's. All run at their defaults.

`realistic`, `benchtm` and `shapes` only measure it. The `development` panels and `standard` may guide changes.
"""

from functools import partial

import benchtm
import numpy as np
import planted
import polars as pl
import shapes
from drawn_trial import DrawnTrial
from harness import arguments, show, simulate
from sklearn.metrics import roc_auc_score

from erplan.data.outcome import Outcome
from erplan.kinds.subgroups.methods import fit
from erplan.kinds.subgroups.options import LearnerOptions
from erplan.learners.deeprab.ensemble import fit_parts
from erplan.learners.encoding import Encoder
from erplan.learners.forests import CausalForest
from erplan.learners.sample import Sample
from erplan.simulate.subgroups import COVARIATES, subgroup_trial

NEW = 2000
STANDARD = [("I", 0.1), ("I", 0.5), ("II", 0.1), ("II", 0.5), ("III", 0.5), ("III", 1)]
PLANTED_TRIALS = planted.DEVELOPMENT_TRIALS | planted.REPORTED_TRIALS
PLANTED_FORMS = planted.DEVELOPMENT_FORMS | planted.REPORTED_FORMS


def predictions(trial, seed):
    """`both` is what `erplan.DeepRAB` predicts."""
    patients = trial.patients
    encoder = Encoder.of(trial.covariates)
    bounds = (0, trial.horizon) if trial.horizon else None
    sample = Sample(encoder(trial.covariates), patients.y, patients.treated, patients.propensity, bounds)
    parts = fit_parts(sample, seed.integer, "cpu")
    new = encoder(trial.new)
    if trial.horizon:
        grf = fit("causal_forest", LearnerOptions(), patients, trial.new, seed).effects
    else:
        forest = CausalForest(random_state=seed.integer)
        grf = forest.fit(trial.covariates, patients.y, trial.arm, trial.propensity).predict(trial.new)
    models = {"both": parts.average(), "skip path": parts.skip_path, "networks": parts.networks}
    return {name: model.effect(new) for name, model in models.items()} | {"grf": grf}


def bayesian_causal_forest(trial, seed):
    from stochtree import BCFModel

    x, new = trial.covariates.to_numpy(), trial.new.to_numpy()
    model = BCFModel()
    settings = {"random_seed": seed.integer, "num_threads": 1}
    model.sample(x, 1.0 * trial.arm, trial.outcome.y, propensity_train=np.full(len(x), 0.5), general_params=settings)
    return model.predict(new, np.ones(len(new)), np.full(len(new), 0.5), type="mean", terms="cate").ravel()


def errors(trial, seed, unit=1.0, with_bcf=False):
    """A row for each method, with grf's errors beside its own. Squared errors are divided by `unit`."""
    predicted = predictions(trial, seed)
    if with_bcf:
        predicted["bcf"] = bayesian_causal_forest(trial, seed)
    mse = {name: np.mean((values - trial.effect) ** 2) / unit for name, values in predicted.items()}
    auc = {name: 1 - roc_auc_score(trial.effect > 0, values) for name, values in predicted.items()}
    return [
        {"method": name, "mse": mse[name], "grf_mse": mse["grf"], "auc": auc[name], "grf_auc": auc["grf"]}
        for name in predicted
        if name != "grf"
    ]


def split(x, y, arm, effect):
    """All but the last patients are the trial's."""
    x = pl.DataFrame(x, orient="row")
    return DrawnTrial(x[:-NEW], Outcome("continuous", y[:-NEW]), arm[:-NEW], x[-NEW:], effect[-NEW:])


def standard(seed, scenario, beta, n):
    drawn = subgroup_trial(seed.rng(), n + NEW, scenario, beta)
    columns = (drawn[name].to_numpy() for name in ("y", "arm", "true_effect"))
    return errors(split(drawn.select(COVARIATES).to_numpy(), *columns), seed)


def shaped(seed, shape, with_bcf=False):
    drawn = shapes.draw((shapes.DEVELOPMENT | shapes.REPORTED)[shape], seed.rng(), 800 + NEW)
    return errors(split(*drawn), seed, with_bcf=with_bcf)


def realistic(seed, outcome, trial, form):
    """Outcomes differ in their units, so each error is taken as a share of the true effect's variance."""
    drawn = planted.draw(PLANTED_TRIALS[trial], PLANTED_FORMS[form], seed.rng())
    return errors(drawn, seed, unit=drawn.effect.var())


def from_benchtm(seed, outcome, scenario):
    return errors(benchtm.draw(scenario, outcome, seed.rng()), seed)


def ratios(rows, by, error):
    """The ratio of mean errors, with its Monte Carlo standard error by the delta method."""
    ours, theirs = pl.col(error), pl.col(f"grf_{error}")
    ratio = ours.mean() / theirs.mean()
    se = (ours - ratio * theirs).std() / theirs.mean() / pl.len().sqrt()
    return rows.group_by(*by, "method", maintain_order=True).agg(trials=pl.len(), grf=theirs.mean(), ratio=ratio, se=se)


def show_ratios(rows, by, error="mse"):
    show(ratios(rows, by, error).pivot("method", index=[*by, "trials", "grf"], values=["ratio", "se"]))


def show_panel(rows, cell):
    """Each cell, and then the geometric mean of the cells: of 1 - AUC for who benefits, and of the squared error."""
    for error in ("auc", "mse"):
        print(error)
        show_ratios(rows, cell, error)
        mean = pl.col("ratio").log().mean().exp()
        se = mean * ((pl.col("se") / pl.col("ratio")) ** 2).sum().sqrt() / pl.len()
        show(ratios(rows, cell, error).group_by("method", maintain_order=True).agg(ratio=mean, se=se))


def planted_panel(trials, forms, given):
    cells = [{"outcome": source.type, "trial": name, "form": form} for name, source in trials.items() for form in forms]
    rows = simulate(realistic, cells, given)
    for by in ("outcome", "form", "trial"):
        show_ratios(rows, [by])
    show(ratios(rows.filter(method="both"), ["outcome", "form"], "mse").pivot("outcome", index="form", values="ratio"))


if __name__ == "__main__":
    parts = ["realistic", "benchtm", "standard", "shapes", "shapes-with-bcf"]
    given = arguments(__doc__, 10, [*parts, "realistic-development", "shapes-development"])
    match given.part:
        case "realistic":
            planted_panel(planted.REPORTED_TRIALS, planted.REPORTED_FORMS, given)
        case "realistic-development":
            planted_panel(planted.DEVELOPMENT_TRIALS, planted.DEVELOPMENT_FORMS, given)
        case "benchtm":
            cells = [{"outcome": kind, "scenario": s} for kind in ("continuous", "binary") for s in benchtm.SCENARIOS]
            rows = simulate(from_benchtm, cells, given)
            show_ratios(rows, ["outcome"])
            show_ratios(rows, ["outcome", "scenario"])
        case "standard":
            cells = [{"scenario": s, "beta": float(beta), "n": n} for s, beta in STANDARD for n in (320, 800)]
            show_panel(simulate(standard, cells, given), ["scenario", "beta", "n"])
        case _:
            names = shapes.DEVELOPMENT if given.part == "shapes-development" else shapes.REPORTED
            trial = partial(shaped, with_bcf=given.part == "shapes-with-bcf")
            show_panel(simulate(trial, [{"shape": name} for name in names], given), ["shape"])
