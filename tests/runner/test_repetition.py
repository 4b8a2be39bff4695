"""`[defaults]`, `for_each` and `varies`."""

import json
import re
import time

import pytest

import erplan
from erplan import Refusal
from erplan.kinds.registry import parse
from erplan.runner.json_schema import json_schema
from erplan.runner.settings import settled

START = """
study = { id = "x", subject = "id" }
data.trial.simulate = { design = "dose_ranging", n = 90 }
populations = { itt = "age > 0", per_protocol = "age > 45" }
"""
DEFAULTS = """
[defaults]
treatment = "arm"
control = "Placebo"
randomized = true
by = "arm"
"""
ANY = """
[analyses.any]
kind = "effect"
outcome = "change"
for_each = { population = ["itt", "per_protocol"] }
"""
ESTIMAND = 'estimand = { population = "All", treatment = "Drug", variable = "Change", summary_measure = "Means" }\n'


def analyses(text, defaults=DEFAULTS):
    return settled(parse((START + defaults + text).encode())).analyses


def test_a_short_plan_gives_the_numbers_of_the_long_one(tmp_path, run):
    keys = 'kind = "effect"\noutcome = "change"\ntreatment = "arm"\ncontrol = "Placebo"\nrandomized = true\n'
    long = "".join(f'[analyses.{name}]\n{keys}population = "{name}"\n' for name in ("itt", "per_protocol"))
    (tmp_path / "long.toml").write_text(START + long)
    (tmp_path / "short.toml").write_text(START + DEFAULTS + ANY)
    short, long = (run(tmp_path / f"{name}.toml").table for name in ("short", "long"))
    assert short.drop("analysis").equals(long.drop("analysis"))
    assert short["analysis"].unique(maintain_order=True).to_list() == ["any.itt", "any.per_protocol"]


def test_the_manuals_plan_gives_the_analyses_that_it_names(root, tmp_path):
    page = (root / "docs" / "plans.md").read_text("utf-8")
    (tmp_path / "plan.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    named = re.findall(r"`([\w.]+)`", re.search(r"lists them: (.*?)\. `erplan sap`", page, re.S)[1])
    assert list(erplan.check(tmp_path / "plan.toml").prepared) == named


def test_own_keys_come_before_inherited_ones_and_those_before_defaults():
    found = analyses("""
        [analyses]
        a = { kind = "effect", outcome = "change", control = "Low dose", number = 3, footnotes = "A note." }
        b = { varies = "a", treatment = "dose" }
        c = { kind = "summary", variables = "age" }
    """)
    assert (found["b"].treatment, found["b"].control, found["b"].randomized) == ("dose", "Low dose", True)
    assert [(found[name].number, found[name].footnotes) for name in "ab"] == [("3", ("A note.",)), (None, ())]
    assert found["c"].by == "arm"


def test_each_combination_is_an_analysis_with_a_title_and_number_of_its_own():
    found = analyses("""
        [analyses.any]
        kind = "effect"
        title = "Efficacy"
        number = "14.2"
        for_each.outcome = { score = "change", response = { event = "change < -5" } }
        for_each.covariates = [[], ["age", "sex"]]
    """)
    assert list(found) == ["any.score.1", "any.score.2", "any.response.1", "any.response.2"]
    last = found["any.response.2"]
    assert (last.title, last.number) == ("Efficacy (response, 2)", "14.2.4")
    assert (last.outcome.event, last.covariates) == ("change < -5", ("age", "sex"))


def test_an_analysis_that_varies_a_repeated_one_repeats_with_it():
    found = analyses(
        ANY
        + """
        [analyses]
        robust = { varies = "any", variance = "robust" }
        one = { varies = "any.per_protocol", variance = "robust" }
        fixed = { varies = "any", population = "per_protocol", covariates = "age" }
        """
    )
    assert {name: (options.varies, options.population) for name, options in found.items() if options.varies} == {
        "robust.itt": ("any.itt", "itt"),
        "robust.per_protocol": ("any.per_protocol", "per_protocol"),
        "one": ("any.per_protocol", "per_protocol"),
        "fixed": ("any.per_protocol", "per_protocol"),
    }


def test_another_outcome_inherits_neither_the_estimand_nor_the_purpose_sensitivity():
    found = analyses(
        '[analyses.a]\nkind = "effect"\noutcome = "change"\npurpose = "primary"\n'
        + ESTIMAND
        + """
        [analyses]
        same = { varies = "a", outcome = { column = "change" }, variance = "robust" }
        other = { varies = "a", outcome = "auc" }
        of_other = { varies = "other", variance = "robust" }
        stated = { varies = "a", outcome = "auc", purpose = "sensitivity" }
        """
    )
    assert {name: (options.role, bool(options.estimand)) for name, options in found.items()} == {
        "a": ("primary", True),
        "same": ("sensitivity", True),
        "other": ("secondary", False),
        "of_other": ("sensitivity", False),
        "stated": ("sensitivity", False),
    }


def test_a_default_for_each_repeats_the_analyses_that_take_its_key_and_do_not_give_it():
    found = analyses(
        """
        [analyses]
        a = { kind = "summary", variables = "age" }
        b = { kind = "summary", variables = "age", population = "itt" }
        c = { kind = "simulation", design = "two_stage" }
        """,
        'defaults.for_each.population = ["itt", "per_protocol"]\n',
    )
    assert list(found) == ["a.itt", "a.per_protocol", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('contol = "A"' + ANY, r"defaults\.contol: .* Did you mean 'control'"),
        ('number = "1"' + ANY, r"defaults\.number: Analyses cannot share"),
        ('variance = "big"' + ANY, r"analyses\.any\.variance: .* comes from \[defaults\]"),
        (ANY.replace("population", "populaton"), r"analyses\.any\.populaton: .* Did you mean 'population'"),
        (ANY + 'population = "itt"', r"for_each\.population: .* Keep one"),
        (ANY.replace('"itt", "per_protocol"', ""), "no values"),
        (ANY.replace("per_protocol", "itt"), "listed twice"),
        (ANY.replace("per_protocol", "ITT"), "share a folder"),
        (ANY.replace("analyses.any", 'analyses."a.b"'), "A name has"),
        (ANY + "number = 14.10", "Put it in quotes"),
        (ANY + '[analyses.b]\nvaries = "any.it"', "Did you mean 'any.itt'"),
        (ANY + 'varies = "any.itt"', "never leads to a full analysis"),
    ],
)
def test_faulty_repetition_is_refused_once_with_its_key(text, message):
    with pytest.raises(Refusal, match=message) as refused:
        analyses(text)
    assert len(refused.value.problems) == 1


@pytest.mark.parametrize(("tables", "keys", "values"), [(1, 3, 1000), (3, 1, 200), (501, 0, 0)])
def test_the_limit_on_analyses_counts_what_for_each_gives(tables, keys, values):
    loops = "".join(f"for_each.{key} = {list(range(values))}\n" for key in ("n", "beta", "beta0")[:keys])
    start = time.process_time()
    with pytest.raises(Refusal, match="at most 500 analyses"):
        analyses("".join(f'[analyses.a{k}]\nkind = "simulation"\n{loops}' for k in range(tables)))
    assert time.process_time() - start < 2


def test_only_and_a_lock_work_on_what_a_name_expands_to(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(START + DEFAULTS + ANY + '[analyses.anything]\nkind = "summary"\nvariables = "age"')
    assert list(erplan.check(plan, only="any").prepared) == ["any.itt", "any.per_protocol"]
    assert list(erplan.check(plan, only="any.per_protocol").prepared) == ["any.per_protocol"]
    erplan.lock(plan)
    plan.write_text(plan.read_text().replace('by = "arm"\n', "") + '\nby = "arm"')
    assert erplan.check(plan, only="anything").lock
    plan.write_text(plan.read_text().replace("age > 45", "age > 50"))
    assert erplan.amend(plan, "why").reaches == ("any.per_protocol",)


def test_any_text_in_a_name_gives_a_folder_and_an_anchor_of_its_own(tmp_path, run):
    labels = ["csv", "../../up", "..", "a/b", "a\\b", 'Week 24: "ä" <#>', "x" * 300, "nul\0"]
    where = {label: f"age > {30 + k}" for k, label in enumerate(labels)}
    plan = {"study": {"id": 1, "subject": "id"}, "data": {"trial": {"simulate": {"design": "dose_ranging", "n": 30}}}}
    plan["analyses"] = {"results": {"kind": "summary", "variables": "age", "for_each": {"where": where}}}
    output = run(plan, tmp_path / "out").output
    assert list(output.findings) == output.table["analysis"].unique(maintain_order=True).to_list()
    assert list(output.findings) == [f"results.{label}" for label in labels]
    folders = {path.name for path in output.folder.iterdir() if path.is_dir()}
    assert len(folders) == len(labels) and all(re.fullmatch(r"[\w.-]{1,64}", name) for name in folders)
    assert set(re.findall(r'<section id="analysis-([^"]*)"', output.report.read_text())) == folders
    assert list(tmp_path.iterdir()) == [output.folder] and erplan.verify(output.folder) == []


def test_the_schema_requires_keys_only_where_nothing_else_could_supply_them():
    schema = json.loads(json_schema())
    effect = schema["$defs"]["EffectOptions"]
    assert "required" not in effect and "outcome" in effect["properties"]["for_each"]["propertyNames"]["enum"]
    assert {"control", "by"} <= set(schema["properties"]["defaults"]["properties"])
    alone = schema["then"]["properties"]["analyses"]["additionalProperties"]["anyOf"]
    assert "outcome" in alone[0]["required"] and {"required": ["for_each"]} in alone
