"""A blinded run says the same, whatever the treatment did."""

import importlib
import re
import traceback
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import erplan
from erplan import ErplanError, Refusal
from erplan.data.blinding import Shuffle
from erplan.kinds.registry import KINDS, parse
from erplan.plan.load import Source
from erplan.runner.blind.messages import masked_message

PLAN = """
study = { id = "x", subject = "id", seed = 2 }
data.adsl = { path = "adsl.csv", derive = { treated = "arm <> 'Placebo'", worse = "y > 20" } }
data.adae = { path = "adae.csv", join = { data = "adsl", on = "id", columns = ["armn"] } }
data.deaths = { path = "deaths.csv" }
populations = { dead = "died = 1", treated = "treated", high_kits = "kit > 1060" }
dag.edges = ["arm -> dose -> auc -> y -> days", "weight -> auc, y"]
multiplicity = { method = "holm", analyses = ["primary", "survival"] }
defaults = { data = "adsl", treatment = "arm", control = "Placebo", by = "arm" }

[analyses]
primary = { kind = "effect", outcome = "y" }
survival = { kind = "effect", outcome = { time = "days", event = "progressed = 1" } }
curve = { kind = "exposure_response", exposure = "auc", outcome = "y", methods = "linear" }
by_flag = { kind = "summary", population = "treated", variables = ["y", "worse"] }
by_kit = { kind = "summary", population = "high_kits", variables = "y" }
by_outcome = { kind = "summary", by = "died", variables = "armn" }
by_death = { kind = "summary", population = "dead", arms = ["Placebo", "Active"], variables = "days" }
deaths = { kind = "summary", data = "deaths", arms = ["Placebo", "Active"], variables = "days" }
by_twin = { kind = "summary", where = "armn = 81", events = { data = "adae", terms = "term", where = "armn = 81" } }
"""
SIZE = 120


def study(folder, effect, plan=PLAN):
    """With `effect`, treatment moves the outcome by 50 SDs, and causes every death and every liver failure."""
    rng = np.random.default_rng(0)
    active = np.arange(SIZE) >= SIZE // 2
    harmed = active & effect
    by_chance = rng.random(SIZE) < 0.3
    adsl = pl.DataFrame(
        {
            "id": [f"P{k}" for k in range(SIZE)],
            "arm": np.where(active, "Active", "Placebo"),
            "armn": 81 * active,
            "dose": 10 * active,
            "kit": 1000 + np.arange(SIZE),
            "weight": rng.normal(75, 10, SIZE),
            "auc": active * rng.lognormal(3, 0.3, SIZE),
            "y": rng.normal(size=SIZE) + 50 * harmed,
            "days": np.ceil(rng.exponential(300, SIZE) / np.where(harmed, 20, 1)),
            "died": (harmed if effect else by_chance).astype(int),
            "progressed": (harmed | by_chance).astype(int),
        }
    )
    headaches = adsl.filter(rng.random(SIZE) < 0.3).select("id", term=pl.lit("Headache"))
    folder.mkdir(parents=True)
    adsl.write_csv(folder / "adsl.csv")
    adsl.filter(died=1).write_csv(folder / "deaths.csv")
    pl.concat([headaches, adsl.filter(harmed).select("id", term=pl.lit("Liver failure"))]).write_csv(
        folder / "adae.csv"
    )
    (folder / "plan.toml").write_text(plan)
    return folder / "plan.toml"


def without_hashes_and_times(text, folder):
    return re.sub(r"[0-9a-f]{64}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "", text.replace(str(folder), ""))


def shuffled(frames, plan):
    plan = parse(Source.of({"study": {"id": 1, "subject": "id"}} | plan).content)
    shuffle = Shuffle(plan)
    return [shuffle.applied(name, frame, "id") for name, frame in frames.items()]


def comparison(**keys):
    return {"analyses": {"a": {"kind": "effect", "treatment": "arm", "control": "A", "outcome": "y", **keys}}}


def test_a_huge_effect_changes_nothing_in_a_blinded_folder_or_on_the_screen(tmp_path, capsys, recwarn):
    seen = []
    for effect in (False, True):
        plan = study(tmp_path / str(effect), effect)
        print(erplan.check(plan, blinded=True))
        print(erplan.run(plan, plan.parent / "out", blinded=True, jobs=1, progress=True))
        files = {
            path.relative_to(plan.parent): without_hashes_and_times(path.read_text(), plan.parent)
            for path in (plan.parent / "out").rglob("*")
            if path.is_file()
        }
        seen.append((files, without_hashes_and_times("".join(capsys.readouterr()), plan.parent)))
    assert seen[0] == seen[1] and not recwarn
    pages = [text for path, text in files.items() if path.suffix in (".html", ".rtf", ".svg")]
    assert len(pages) > 8 and all("BLINDED" in page for page in pages)
    assert erplan.verify(plan.parent / "out") == []


def test_blinded_results_keep_the_real_rows_keys_and_only_the_sizes_of_the_arms(plan_of, trial, run):
    keys = {"treatment": "arm", "control": "Placebo", "outcome": "change", "randomized": True, "dose": "dose"}
    plan = plan_of("effect", where="arm <> 'Low dose'", **keys)
    plan["analyses"]["older"] = {"varies": "a", "where": "age > 50"}
    real, blinded = (run(plan, data={"trial": trial}, blinded=blinded) for blinded in (False, True))
    assert set(blinded.table.drop("value").rows()) == set(real.table.drop("value").rows())
    assert set(blinded.table.drop_nulls("value").select("analysis", "statistic", "value").rows()) == {("a", "n", 100)}
    assert blinded("patients", "n", analysis="a", method="adjusted", arm="Placebo") == 100


def test_a_section_that_would_fail_unblinded_fails_the_blinded_run_without_its_numbers(tmp_path, monkeypatch):
    def section(view):
        raise ValueError(f"the mean is {view.table['value'].max()} for 'P77'")

    monkeypatch.setitem(KINDS, "exposure_response", replace(KINDS["exposure_response"], section=section))
    with pytest.raises(ErplanError, match=r"analyses\.curve: .*section") as failed:
        erplan.run(study(tmp_path / "s", True), tmp_path / "out", blinded=True, jobs=1, only=["curve", "by_kit"])
    told = [str(failed.value).splitlines()[0], erplan.Output.open(tmp_path / "out").findings["curve"][0]]
    assert not re.search(r"\d", " ".join(told))


def test_a_blinded_refusal_gives_its_key_and_remedy_but_no_count_or_patient(tmp_path):
    unknown_for_the_dead = '{ event = "NULLIF(died, 1) = 0", node = "days" }'
    extra = f'bad = {{ kind = "effect", outcome = {unknown_for_the_dead}, where = "armn = 81 OR kit < 1030" }}'
    told = []
    for effect in (False, True):
        with pytest.raises(Refusal, match=r"(?s)analyses\.bad\.outcome: .*missing_outcome") as refused:
            erplan.check(study(tmp_path / str(effect), effect, PLAN + extra), blinded=True, only="bad")
        told.append("".join(traceback.format_exception(refused.value)))
    assert told[0] == told[1] and not re.search(r"\d", str(refused.value))


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("'TRT01A' is missing for 1 patient ('S1').", "'TRT01A' is missing for xx patients (xx)."),
        ("It is missing for 12 patients ('S1', 'S2' and 10 more).", "It is missing for xx patients (xx)."),
        ("TRT01A runs from -1.5e-03 to 1,200.", "TRT01A runs from xx to xx."),
        ("""Choose from 'Rash', "Crohn's", '81'.""", "Choose from xx."),
        ("No patient's row is left after 'Population p: TRT01AN = 81'.", None),
    ],
)
def test_a_blinded_message_shows_only_what_the_plan_says(message, shown):
    masked = masked_message(message, {"TRT01A", "TRT01AN = 81", "81"})
    assert masked.startswith(f"{shown} (This run is blinded") if shown else masked == message


def test_an_interrupted_blinded_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupted(*_):
        assert [path.name for path in (tmp_path / "out").rglob("*") if path.is_file()] == ["held"]
        raise KeyboardInterrupt

    monkeypatch.setattr(importlib.import_module("erplan.runner.execute"), "drafted", interrupted)
    with pytest.raises(KeyboardInterrupt):
        erplan.run(study(tmp_path / "s", True), tmp_path / "out", blinded=True, jobs=1, only="primary")
    assert not (tmp_path / "out").exists()


def test_a_blinded_run_never_lies_beside_real_results(tmp_path, run):
    plan = study(tmp_path / "s", True)
    for blinded in (True, True, False):
        run(plan, tmp_path / "out", blinded=blinded, only="by_kit")
    (tmp_path / "stopped" / ".unfinished").mkdir(parents=True)
    (tmp_path / "stopped" / ".unfinished" / "primary.whole.task").write_text("real results")
    for out in ("out", "stopped"):
        with pytest.raises(Refusal, match="may be unblinded"):
            run(plan, tmp_path / out, blinded=True, only="by_kit")
    assert not erplan.Output.open(tmp_path / "out").manifest.blinded


def test_a_patient_has_one_shuffled_arm_in_every_data_set_with_the_dose_that_goes_with_it():
    subjects = pl.DataFrame({"id": range(60), "arm": ["A", "B", "C"] * 20})
    dose = pl.col("arm").replace_strict({"A": 0, "B": 10, "C": 30})
    visits = subjects[5:].join(pl.DataFrame({"week": [1, 2, 3]}), how="cross").with_columns(dose=dose)
    events = subjects.filter(arm="C")
    first, *others = shuffled({"subjects": subjects, "visits": visits, "events": events}, comparison(dose="dose"))
    assert (first["arm"] != subjects["arm"]).sum() > 25 and sorted(first["arm"]) == sorted(subjects["arm"])
    assert all(other.join(first, on=["id", "arm"], how="anti").is_empty() for other in others)
    assert others[0].equals(others[0].with_columns(dose=dose)) and others[1]["arm"].n_unique() == 3


def test_a_shuffle_keeps_each_populations_arms_and_what_is_missing():
    frame = pl.DataFrame(
        {"id": range(100), "arm": ["A", "B", "C", "Screen failure", None] * 20, "itt": list("YYYNY") * 20}
    ).with_columns(not_c=pl.col("arm") != "C")
    (new,) = shuffled({"d": frame}, comparison(where="not_c", population="itt") | {"populations": {"itt": "itt = 'Y'"}})
    assert set(new.filter("not_c", itt="Y")["arm"]) == {"A", "B"} and (new["arm"] != frame["arm"]).sum() > 10
    assert new["arm"].is_null().equals(frame["arm"].is_null())


def test_an_arm_under_another_name_follows_the_subjects_and_no_unlisted_arm_spreads():
    subjects = pl.DataFrame({"id": range(60), "planned": ["A", "B", "Screen failure"] * 20})
    visits = subjects.filter(pl.col("planned") != "Screen failure").rename({"planned": "arm"})
    plan = comparison(arms=["A", "B"])
    plan["analyses"]["table"] = {"kind": "summary", "by": "planned", "variables": "age"}
    first, second = shuffled({"subjects": subjects, "visits": visits}, plan)
    assert first.filter(pl.col("planned") != "Screen failure").rows() == second.rows() != visits.rows()


@pytest.mark.parametrize("is_settled", [True, False])
def test_a_patient_without_a_row_passes_a_blinded_run_only_if_the_real_data_give_their_arm(is_settled, plan_of, run):
    subjects = pl.DataFrame({"id": range(40), "allotted": ["Placebo", "Active"] * 20})
    visits = subjects.head(35).select("id", arm="allotted", y=pl.col("id").sin())
    keys = {"data": "trial", "treatment": "arm", "control": "Placebo", "randomized": True, "outcome": "y"}
    plan = plan_of("effect", subject="id", missing_outcome="exclude", **keys)
    plan["study"]["subjects"] = "subjects"
    plan["data"]["subjects"] = {}
    data = {"trial": visits, "subjects": subjects if is_settled else subjects.drop("allotted")}
    for blinded in (False, True):
        if is_settled:
            assert run(plan, data=data, blinded=blinded).output.manifest.analyses["a"].error is None
        else:
            with pytest.raises(Refusal, match="cannot be counted in an arm"):
                run(plan, data=data, blinded=blinded)


def test_a_crossover_stays_a_crossover_with_the_concentrations_of_each_treatment():
    rows = [(k, arm, hour, hour * (arm == "B") * (1 + k)) for k in range(40) for arm in "AB" for hour in (1, 2, 4)]
    frame = pl.DataFrame(rows, ["id", "arm", "hour", "conc"], orient="row").with_row_index()[1:]
    (new,) = shuffled({"d": frame}, comparison(dose="conc"))
    assert 0.2 < (new["arm"] != frame["arm"]).mean() < 0.8
    assert not new.select("id", "arm", "hour").is_duplicated().any()
    assert ((new["conc"] > 0) == (new["arm"] == "B")).all()


def test_a_dose_that_the_plan_does_not_name_moves_with_the_exposure(tmp_path):
    trial = pl.read_csv(study(tmp_path / "study", effect=False).with_name("adsl.csv"))
    keys = {"kind": "exposure_response", "exposure": "auc", "outcome": "y", "methods": "linear"}
    plan = {"study": {"id": "x", "subject": "id"}, "dag": {"edges": ["dose -> auc -> y"]}, "analyses": {"a": keys}}
    output = erplan.run(plan, tmp_path / "out", data={"trial": trial}, blinded=True, jobs=1)
    assert "ran to its end" in output.findings["a"][0]
