"""DeepRAB beside grf, at default settings: its error on two panels, and the size of the global test."""

import numpy as np
import polars as pl
import shapes
from harness import arguments, show, simulate
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import erplan
from erplan.data.outcome import Outcome
from erplan.kinds.subgroups.fitting import Job, doubly_robust_scores, run_job
from erplan.kinds.subgroups.heterogeneity import Judged
from erplan.kinds.subgroups.methods import Patients
from erplan.kinds.subgroups.options import LearnerOptions
from erplan.learners.folds import assign_folds
from erplan.learners.propensity import arm_probabilities, usable
from erplan.simulate.subgroups import COVARIATES, subgroup_trial

NEW = 2000
STANDARD = [("I", 0.1), ("I", 0.5), ("II", 0.1), ("II", 0.5), ("III", 0.5), ("III", 1)]


def bayesian_causal_forest(x, y, arm, new, seed):
    from stochtree import BCFModel

    model = BCFModel()
    settings = {"random_seed": seed, "num_threads": 1}
    model.sample(x, arm.astype(float), y, propensity_train=np.full(len(y), 0.5), general_params=settings)
    return model.predict(new, np.ones(len(new)), np.full(len(new), 0.5), type="mean", terms="cate").ravel()


def errors(x, y, arm, effect, seed, with_bcf=False):
    n, predicted, both = len(y) - NEW, {}, {}
    for name, learner in {"deeprab": erplan.DeepRAB, "grf": erplan.CausalForest}.items():
        model = learner(random_state=seed).fit(x[:n], y[:n], arm[:n], propensity=0.5)
        predicted[name] = model.predict(x[n:])
        both[name] = set(np.argsort(-model.feature_importances_)[:2]) == {0, 1}
    if with_bcf:
        predicted["bcf"] = bayesian_causal_forest(x[:n], y[:n], arm[:n], x[n:], seed)
    return [
        {
            "method": name,
            "auc": 1 - roc_auc_score(effect[n:] > 0, p),
            "mse": np.mean((p - effect[n:]) ** 2),
            "both": both.get(name),
        }
        for name, p in predicted.items()
    ]


def standard(seed, scenario, beta, n):
    trial = subgroup_trial(seed.rng(), n + NEW, scenario, beta)
    return errors(
        trial.select(COVARIATES).to_numpy(), *(trial[c].to_numpy() for c in ("y", "arm", "true_effect")), seed.integer
    )


def shaped(seed, shape):
    drawn = shapes.draw((shapes.DEVELOPMENT | shapes.REPORTED)[shape], seed.rng(), 800 + NEW)
    return errors(*drawn, seed.integer, with_bcf=True)


def null(seed, design):
    """A constant effect of 0.5 in 500 patients, whose prognosis is twice as variable as the noise."""
    rng = seed.rng()
    x = shapes.covariates(rng, 500, 12)
    prognosis = 1.2 * x[:, 0] + 2 * (x[:, 4] > 0.3) + np.log(x[:, 1]) + 0.5 * x[:, 8] ** 2 + x[:, 3]
    arm = (
        rng.random(500) < (expit(0.8 * x[:, 0] + 0.5 * x[:, 4] - 0.6 * x[:, 3]) if design == "confounded" else 0.5)
    ).astype(int)
    y = prognosis + 0.5 * arm + rng.standard_normal(500)
    propensity = usable(arm_probabilities(x[:, [0, 1, 3, 4, 8] if design == "confounded" else []], arm))[:, 1]
    patients, folds = Patients(pl.DataFrame(x), Outcome("continuous", y), y, arm, propensity), assign_folds(5, rng, arm)
    scores, _ = doubly_robust_scores(patients, folds, seed)
    benefit = np.zeros(500)
    for fold in range(1, 5):
        benefit[folds == fold] = run_job(
            LearnerOptions(), patients, folds, seed, Job("deeprab", "before", fold)
        ).effects[:100]
    judged = Judged(scores[folds > 0], benefit[folds > 0], folds[folds > 0], (propensity * (1 - propensity))[folds > 0])
    top = judged.scores[judged.groups(3) == 2]
    return [
        {
            "rejected": judged.heterogeneity()["p_value"] < 0.05,
            "covered": abs(top.mean() - 0.5) < 1.98 * top.std(ddof=1) / len(top) ** 0.5,
        }
    ]


def show_ratios(rows, cell):
    means = rows.group_by(*cell, "method", maintain_order=True).agg(pl.col("auc", "mse", "both").mean())
    grf = means.filter(method="grf").drop("method", "both")
    ratios = means.join(grf, on=cell, suffix="_grf", maintain_order="left").with_columns(
        ratio=pl.col("auc") / pl.col("auc_grf"), mse_ratio=pl.col("mse") / pl.col("mse_grf")
    )
    ratios = ratios.with_columns((1000 * pl.col("auc_grf")).alias("grf error x 1000"))
    show(
        ratios.filter(pl.col("method") != "grf").pivot(
            "method", index=[*cell, "grf error x 1000"], values=["ratio", "mse_ratio"]
        )
    )
    show(ratios.group_by("method").agg(pl.col("ratio", "mse_ratio").log().mean().exp(), pl.col("both").mean()))


if __name__ == "__main__":
    given = arguments(__doc__, 10, ["standard", "reported", "development", "null"])
    if given.part == "standard":
        cells = [{"scenario": s, "beta": float(beta), "n": n} for s, beta in STANDARD for n in (320, 800)]
        show_ratios(simulate(standard, cells, given), ["scenario", "beta", "n"])
    elif given.part == "null":
        show(simulate(null, [{"design": "randomised"}, {"design": "confounded"}], given).group_by("design").mean())
    else:
        show_ratios(
            simulate(shaped, [{"shape": name} for name in getattr(shapes, given.part.upper())], given), ["shape"]
        )
