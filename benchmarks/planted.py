"""The realistic panel: weak effects planted in the real trials of ../shared/data.

A trial draws real patients, allots arms afresh, and gives the treated an effect that a test of its true form would find
at a z of about 4. Its markers are picked at random. A continuous outcome is the real one, plus the effect. A binary or
censored one is drawn from a risk model of the real one; the effect is on the log odds or the log hazard, and in a third
of the binary trials on the risk.

DEVELOPMENT trials and forms may guide changes to erplan. REPORTED ones must not: they only measure it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from drawn_trial import SHARED, DrawnTrial
from scipy.special import expit, logit, ndtri
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from erplan.data.outcome import Outcome
from erplan.learners.encoding import Encoder

Z = 4
AVERAGE_Z = 2  # of the average effect


@dataclass(frozen=True)
class Source:
    """`outcome` is SQL. For a time to event it says who had the event, which sets the risk by the horizon of 1."""

    file: str
    covariates: str
    type: str
    outcome: str
    n: int
    where: str = "true"


_ACTG = "age wtkg karnof preanti cd40 cd80 hemo homo drugs oprior z30 race gender str2 symptom"
_COLON = "age nodes differ extent sex obstruct perfor adhere surg"
_GBSG = "age size grade nodes er meno hormon"
_IST = "AGE RDELAY RCONSC SEX RSLEEP RATRIAL RCT RVISINF RASP3 RDEF1 RDEF2 RDEF3 RDEF4 RDEF5 RDEF6 RDEF7 STYPE"
_PBC = "age bili chol albumin alk.phos ast platelet protime stage edema sex ascites hepato spiders"

DEVELOPMENT_TRIALS = {
    "ACTG175, CD4": Source("actg175/actg175", _ACTG, "continuous", "cd420", 1000),
    "ACTG175, CD8": Source("actg175/actg175", _ACTG, "continuous", "cd820", 500),
    "ACTG175, CD4 fell": Source("actg175/actg175", _ACTG, "binary", "cd420 < 300", 1200),
    "Colon, death": Source("colon/colon", _COLON, "binary", "status = 1", 650, "etype = 2"),
    "ACTG175, progression": Source("actg175/actg175", _ACTG, "time_to_event", "cens = 1", 1200),
    "Colon, recurrence": Source("colon/colon", _COLON, "time_to_event", "status = 1", 650, "etype = 1"),
}
REPORTED_TRIALS = {
    "IST, blood pressure": Source("ist/ist", _IST, "continuous", "RSBP", 1000),
    "GBSG, receptor": Source("gbsg/gbsg", _GBSG, "continuous", "LN(pgr + 1)", 500),
    "PBC, next bilirubin": Source("pbcseq/pbcseq", _PBC, "continuous", "LEAD(bili) OVER (ORDER BY id, day)", 220),
    "IST, dead or dependent": Source("ist/ist", f"{_IST} RSBP", "binary", "OCCODE <= 2", 2000, "OCCODE IN (1,2,3,4)"),
    "IST, early death": Source("ist/ist", f"{_IST} RSBP", "binary", "ID14 = 1", 1500),
    "GBSG, relapse": Source("gbsg/gbsg", f"{_GBSG} pgr", "binary", "status = 1", 500),
    "IST, survival": Source("ist/ist", f"{_IST} RSBP", "time_to_event", "DIED = 1", 1500),
    "GBSG, time to relapse": Source("gbsg/gbsg", f"{_GBSG} pgr", "time_to_event", "status = 1", 500),
    "PBC, survival": Source("pbcseq/pbcseq", _PBC, "time_to_event", "status = 2", 240),
}


class Markers:
    """Hands out a population's covariates in a random order, as normal scores or as groups, and notes which."""

    def __init__(self, population, rng):
        self.population, self.rng, self.used = population, rng, []

    def score(self):
        """One with many values; or, once those are used up, any."""
        return self._next(self.population.graded) * self.rng.choice([-1, 1])

    def group(self):
        return self._next(self.population.groups) > 0

    def any(self):
        return self._next([]) * self.rng.choice([-1, 1])

    def prognosis(self):
        self.used = list(self.population.scores)
        return _standardised(self.population.prognosis)

    def _next(self, preferred):
        unused = [name for name in self.population.scores if name not in self.used]
        self.used.append(str(self.rng.choice([name for name in unused if name in preferred] or unused)))
        return self.population.scores[self.used[-1]]


DEVELOPMENT_FORMS = {
    "slope": lambda m: m.score(),
    "threshold": lambda m: m.score() > 0.3,
    "group": lambda m: m.group(),
    "U shape": lambda m: np.abs(m.score()),
    "box": lambda m: (m.score() > -0.3) & (m.score() > -0.3),
    "slope in a group": lambda m: m.score() * m.group(),
    "smooth score of 3": lambda m: np.tanh(0.6 * (m.score() + m.score() + m.score())),
    "score of 8": lambda m: sum(m.any() for _ in range(8)),
    "follows prognosis": lambda m: m.prognosis(),
}
REPORTED_FORMS = {
    "hinge": lambda m: np.maximum(m.score(), 0),
    "top fifth": lambda m: m.score() > 0.84,
    "window": lambda m: np.abs(m.score()) < 0.6,
    "two steps": lambda m: 1.0 * (m.score() > 0) + 0.7 * m.group(),
    "either of two": lambda m: (m.score() > 0.6) | (m.score() > 0.6),
    "threshold in a group": lambda m: (m.score() > -0.2) & m.group(),
    "product": lambda m: m.score() * m.score(),
    "saturating score of 4": lambda m: expit(1.5 * m.score() + 1.2 * m.score() + 0.9 * m.any() + 0.6 * m.any()),
    "linear score of 5": lambda m: m.score() + m.score() + m.any() + m.any() + m.any(),
    "high risk": lambda m: m.prognosis() > 0.4,
}


@dataclass(frozen=True)
class Population:
    """`prognosis` is the expected outcome or the log odds, by a model of the real data. `noise` is its error's SD."""

    covariates: pl.DataFrame
    y: np.ndarray
    prognosis: np.ndarray
    noise: float
    scores: dict[str, np.ndarray]
    graded: list[str]
    groups: list[str]


@cache
def population_of(source):
    frame = pl.read_csv(SHARED / f"{source.file}.csv", infer_schema_length=None)
    frame = frame.sql(f"SELECT *, {source.outcome} AS y FROM self WHERE {source.where}")
    if "day" in frame.columns:  # the first visit of each patient who had a second
        frame = frame.filter(pl.col("day") == 0, pl.len().over("id") > 1)
    frame = frame.drop_nulls("y")
    covariates = frame.select(source.covariates.split()).with_columns(pl.selectors.numeric().cast(pl.Float64))
    for name in covariates.select(pl.col(pl.String)).columns:
        covariates = covariates.cast({name: pl.Enum(covariates[name].drop_nulls().unique().sort())})
    y = frame["y"].cast(pl.Float64).to_numpy()
    prognosis, noise = _prognosis(Encoder.of(covariates)(covariates), y, source.type)

    scores, graded, groups = {}, [], []
    for column in covariates:
        if isinstance(column.dtype, pl.Enum):
            column = column == column.drop_nulls().mode().sort()[0]
        values = column.cast(pl.Float64).fill_null(column.median()).to_numpy()
        scores[column.name] = _standardised(ndtri(rankdata(values) / (len(values) + 1)))
        commonest = np.unique(values, return_counts=True)[1].max() / len(values)
        if len(np.unique(values)) > 10:
            graded.append(column.name)
        elif commonest < 0.8:
            groups.append(column.name)
    return Population(covariates, y, prognosis, noise, scores, graded, groups)


def _prognosis(x, y, outcome_type):
    """The mean of a linear model and boosted trees, so that it favours neither forests nor smooth models."""
    x = _standardised(x).clip(-4, 4)
    trees = {"n_estimators": 100, "max_depth": 3, "learning_rate": 0.04, "min_samples_leaf": 20, "random_state": 0}
    if outcome_type == "continuous":
        folds = KFold(5, shuffle=True, random_state=0)
        models = (Ridge(10), GradientBoostingRegressor(**trees))
        held_out = np.mean([cross_val_predict(model, x, y, cv=folds) for model in models], axis=0)
        return np.mean([model.fit(x, y).predict(x) for model in models], axis=0), float(np.std(y - held_out))
    models = (LogisticRegression(C=0.1), GradientBoostingClassifier(**trees))
    return np.mean([model.fit(x, y).decision_function(x) for model in models], axis=0), np.nan


def draw(source, form, rng, z=Z):
    population = population_of(source)
    markers = Markers(population, rng)
    modifier = _standardised(np.asarray(form(markers), float)) * rng.choice([-1, 1])
    order = rng.permutation(len(modifier))
    inside, new = order[: source.n], order[source.n :][:2000]
    arm = rng.permutation(source.n) % 2

    def planted(information):
        """The effect, on a scale where one patient's outcome carries this information about it."""
        information = np.broadcast_to(information, modifier.shape)
        centred = modifier - np.average(modifier, weights=information)
        slope = z / np.sqrt(source.n / 4 * np.mean(information * centred**2))
        return AVERAGE_Z / np.sqrt(source.n / 4 * information.mean()) + slope * centred

    risk = expit(population.prognosis.clip(-30, 30))
    if source.type == "continuous":
        effect = planted(1 / population.noise**2)
        outcome = Outcome("continuous", population.y[inside] + arm * effect[inside])
    elif source.type == "binary":
        if rng.random() < 1 / 3:
            treated_risk = (risk + planted(1 / np.mean(risk * (1 - risk)))).clip(0.005, 0.995)
        else:
            treated_risk = expit(logit(risk) + planted(risk * (1 - risk)))
        effect = treated_risk - risk
        outcome = Outcome("binary", 1.0 * (rng.random(source.n) < risk[inside] + arm * effect[inside]))
    else:
        hazard = -np.log(1 - risk)
        treated_hazard = hazard * np.exp(planted(0.8 * risk))  # about 80% of the events are seen
        effect = _restricted_mean(treated_hazard) - _restricted_mean(hazard)
        time = rng.exponential(1 / np.where(arm, treated_hazard[inside], hazard[inside]))
        censoring = rng.uniform(0.2, 1.8, source.n)
        outcome = Outcome("time_to_event", np.minimum(time, censoring), time <= censoring)
    horizon = 1.0 if source.type == "time_to_event" else None
    covariates = population.covariates
    return DrawnTrial(covariates[inside], outcome, arm, covariates[new], effect[new], frozenset(markers.used), horizon)


def _restricted_mean(hazard):
    """Of an exponential time, up to 1."""
    return -np.expm1(-hazard) / hazard


def _standardised(values):
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
