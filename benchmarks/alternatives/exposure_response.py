"""The published workflow as a plain script, on XGBoost's scikit-learn wrapper and shap.

Its bootstrap takes the settings that erplan's tuning chose, since the depth of the trees decides its cost.
"""

import numpy as np
import optuna
import pandas as pd
import shap
from sklearn.model_selection import StratifiedKFold, cross_val_score
from xgboost import XGBClassifier

from erplan.learners.boosting import suggested

data = pd.read_csv("data.csv")
x, y = data[["t_I", "c_I", "x_I1", "x_I2", "x_I3", "x_I4"]].to_numpy(), data["y1"].to_numpy()
optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(lambda trial: cross_val_score(XGBClassifier(**suggested(trial)), x, y, scoring="roc_auc").mean(), 25)

settings = dict(pd.read_csv("out/results.csv").query("term == 'setting'")[["variable", "value"]].to_numpy())
settings["max_depth"] = int(settings["max_depth"])
rng, rows = np.random.default_rng(0), np.arange(len(y))
samples = [train for train, _ in StratifiedKFold(10).split(x, y)] + [rng.choice(rows, len(rows)) for _ in range(500)]
for train in samples:
    model = XGBClassifier(**settings).fit(x[train], y[train])
    shap.TreeExplainer(model).shap_values(x[np.setdiff1d(rows, train)])
