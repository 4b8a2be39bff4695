"""A forest and XGBoost on the values at each visit, tuned within five folds of patients, and explained with shap."""

import pandas as pd
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from xgboost import XGBClassifier

visits = pd.read_csv("data.csv").drop(columns="cohort")
visits["grade"] = visits["grade"].clip(upper=2)
visits["next"] = visits.groupby("id")["grade"].shift(-1)
visits = visits.set_index("id").groupby("id").ffill()[visits["next"].notna().to_numpy()]
x, y, patients = visits.drop(columns="next").fillna(visits.median()), visits["next"].astype(int), visits.index
grids = [
    (RandomForestClassifier(60, min_samples_leaf=3), {"min_samples_split": [10, 30, 90]}),
    (XGBClassifier(max_depth=2, learning_rate=0.06, n_jobs=1), {"n_estimators": [30, 60, 100, 160]}),
]
for train, test in GroupKFold(5).split(x, y, patients):
    searches = [GridSearchCV(model, grid, scoring="neg_log_loss", cv=GroupKFold(4), n_jobs=-1) for model, grid in grids]
    best = max(
        (search.fit(x.iloc[train], y.iloc[train], groups=patients[train]) for search in searches),
        key=lambda s: s.best_score_,
    )
    best.predict_proba(x.iloc[test])
    shap.TreeExplainer(best.best_estimator_).shap_values(x.iloc[test[:60]])
