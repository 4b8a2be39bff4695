"""A dose-ranging trial with an outcome of each type, for examples and for trying a plan out."""

from typing import Literal

import numpy as np
import polars as pl

from erplan.simulate.size import Patients

_ARMS = np.array(["Placebo", "Low dose", "High dose"])
_DOSES = np.array([0, 10, 30])
_EVENTS = [  # organ class, term, chance on placebo, its rise with exposure
    ("Gastrointestinal disorders", "Nausea", 0.08, 0.009),
    ("Gastrointestinal disorders", "Diarrhoea", 0.06, 0.003),
    ("Nervous system disorders", "Headache", 0.12, 0.0),
    ("Nervous system disorders", "Dizziness", 0.03, 0.002),
    ("Skin disorders", "Rash", 0.03, 0.001),
]


def dose_ranging_trial(
    rng: np.random.Generator, n: Patients = 450, table: Literal["subjects", "events"] = "subjects"
) -> pl.DataFrame:
    """Heavier patients have less exposure (`auc`) and do worse, so weight confounds exposure but not the arm.

    `change` in a symptom score falls by 8 auc / (10 + auc). `events` has a row for each adverse event.
    """
    arm = rng.permutation(n) % 3
    age = rng.normal(58, 11, n).round()
    weight = rng.normal(78, 14, n).clip(40).round(1)
    baseline = rng.normal(30, 6, n).round()
    auc = (_DOSES[arm] * (78 / weight) ** 1.2 * np.exp(0.3 * rng.standard_normal(n))).round(2)
    effect = 8 * auc / (10 + auc)
    change = (-2 - effect - 0.4 * (baseline - 30) + 0.1 * (weight - 78) + rng.normal(0, 6, n)).round()
    relapse = rng.exponential(300 * np.exp(0.12 * effect - 0.015 * (age - 58)))
    censoring = rng.uniform(200, 365, n)
    happened = rng.random((len(_EVENTS), n)) < [base + rise * auc for *_, base, rise in _EVENTS]
    subjects = pl.DataFrame(
        {
            "id": [f"S{k:04d}" for k in range(1, n + 1)],
            "arm": _ARMS[arm],
            "dose": _DOSES[arm],
            "region": rng.choice(["Americas", "Asia", "Europe"], n),
            "sex": rng.choice(["F", "M"], n),
            "age": age,
            "weight": weight,
            "baseline": baseline,
            "auc": auc,
            "change": change,
            "days": np.ceil(np.minimum(relapse, censoring)),
            "relapsed": (relapse <= censoring).astype(int),
            "nausea": happened[0].astype(int),
            "disposition": rng.choice(["Completed", "Adverse event", "Withdrew consent"], n, p=[0.86, 0.06, 0.08]),
        }
    )
    events = (
        subjects.filter(rows).select("id", organ_class=pl.lit(group), term=pl.lit(term))
        for (group, term, *_), rows in zip(_EVENTS, happened)
    )
    return subjects if table == "subjects" else pl.concat(events).sort("id", maintain_order=True)
