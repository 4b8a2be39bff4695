"""The published workflow as a plain script, on XGBoost's scikit-learn wrapper and shap.

Its bootstrap takes the settings that erplan's tuning chose, since the depth of the trees decides its cost.
"""

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
import shap
from sklearn.calibration import CalibrationDisplay
from sklearn.model_selection import StratifiedKFold, cross_val_score
from xgboost import XGBClassifier

from erplan.kinds.exposure_response.boosting import suggested

data = pd.read_csv("data.csv")
x, y = data[["t_I", "c_I", "x_I1", "x_I2", "x_I3", "x_I4"]].to_numpy(), data["y1"].to_numpy()
optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(lambda trial: cross_val_score(XGBClassifier(**suggested(trial)), x, y, scoring="roc_auc").mean(), 25)

settings = dict(pd.read_csv("out/results.csv").query("term == 'setting'")[["variable", "value"]].to_numpy())
settings["max_depth"] = int(settings["max_depth"])
rng, rows = np.random.default_rng(0), np.arange(len(y))
samples = [train for train, _ in StratifiedKFold(10).split(x, y)] + [rng.choice(rows, len(rows)) for _ in range(500)]
predicted, values = np.empty(len(y)), np.full((len(samples), *x.shape), np.nan)
for index, train in enumerate(samples):
    model, unseen = XGBClassifier(**settings).fit(x[train], y[train]), np.setdiff1d(rows, train)
    values[index, unseen] = shap.TreeExplainer(model).shap_values(x[unseen])
    if index < 10:
        predicted[unseen] = model.predict_proba(x[unseen])[:, 1]

CalibrationDisplay.from_predictions(y, predicted, n_bins=10, strategy="quantile").figure_.savefig("reliability.svg")
(dependence, panels), (effects, forest) = plt.subplots(2, 2), plt.subplots()
for j, column in enumerate(x.T):
    deciles, own = pd.qcut(column, 10, labels=False, duplicates="drop"), values[10:, :, j]
    by_patient = np.nanpercentile(own, [2.5, 50, 97.5], axis=0)
    by_decile = np.percentile(pd.DataFrame(own.T).groupby(deciles).mean(), [2.5, 50, 97.5], axis=1)
    forest.hlines([2 * j, 2 * j + 1], by_decile[0, [0, -1]], by_decile[2, [0, -1]])
    if j < 2:  # the exposure and the confounder
        panels[j, 0].errorbar(column[:400], by_patient[1, :400], np.diff(by_patient[:, :400], axis=0), fmt=".")
        panels[j, 1].errorbar(np.unique(deciles), by_decile[1], np.diff(by_decile, axis=0), fmt="o")
dependence.savefig("dependence.svg")
effects.savefig("effects.svg")
