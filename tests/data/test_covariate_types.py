import numpy as np
import polars as pl
import pytest

from erplan.errors import Refusal
from erplan.learners.encoding import Encoder

CODES = [701, 703, 900, 701]


def variable(read, name, values, **options):
    return read(pl.DataFrame({name: values}), subject=False, **options).variable(name)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "site",
            "SITEID",
            "SITEGR1",
            "SITEGR1N",
            "site_no",
            "Centre",
            "center.id",
            "StudySite",
            "pooled_centre",
        ),
        *(
            "REGION1N",
            "geo_region",
            "country",
            "COUNTRYN",
            "strat",
            "stratum",
            "STRATARN",
            "STRAT2",
            "HOSPNUM",
        ),
        "INVID",
    ],
)
def test_the_codes_of_sites_are_a_category_unless_the_plan_says_otherwise(read, name):
    assert list(variable(read, name, CODES).dtype.categories) == ["701", "703", "900"]
    assert variable(read, name, CODES, numeric=name).dtype == pl.Float64


@pytest.mark.parametrize(
    "name",
    [
        *(
            "parasite",
            "parasites",
            "parasitemia",
            "composite",
            "COMPOSITE_SCORE",
            "concentration",
            "age_centered",
        ),
        *("n_sites", "strategy", "substrate", "hospital_days", "visite", "administration", "age"),
    ],
)
def test_other_words_are_numbers(read, name):
    assert variable(read, name, CODES).dtype == pl.Float64


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, CODES) for name in ("site_size", "tumourSite", "METSITE", "country_of_birth", "hospital")),
        ("site", [1.1, 1.2, 2.1]),
        ("centre", range(60)),
    ],
)
def test_a_doubtful_name_or_doubtful_values_are_asked_about(read, name, values):
    with pytest.raises(Refusal, match="`categorical`; if they are quantities, under its `numeric`"):
        variable(read, name, values)
    assert variable(read, name, values, numeric=name).dtype == pl.Float64
    assert isinstance(variable(read, name, values, categorical=name).dtype, pl.Enum)


def test_site_codes_stay_a_category_once_a_word_among_them_is_filtered_out(read):
    table = read("id,site\n1,1\n2,2\n3,3\n4,none\n", where="site <> 'none'")
    assert isinstance(table.variable("site").dtype, pl.Enum)


def test_the_type_that_the_plan_states_applies_to_a_joined_column_too(read):
    options = {
        "others": {"other": pl.DataFrame({"id": [1, 2, 3], "site": [1, 2, 4]})},
        "join": {"data": "other", "on": "id"},
    }
    assert isinstance(read("id\n1\n2\n3\n", **options).variable("site").dtype, pl.Enum)
    assert read("id\n1\n2\n3\n", numeric="site", **options).variable("site").dtype == pl.Float64
    with pytest.raises(Refusal, match="Keep it in one place"):
        read("id\n1\n2\n3\n", numeric="site", categorical="site", **options)


def test_true_and_false_are_a_category_as_a_covariate_and_numbers_as_an_outcome(read):
    table = read("id,f\n1,TRUE\n2,false\n3,\n")
    assert table.variable("f").to_list() == ["true", "false", None]
    assert table.numbers("f").to_list() == [1, 0, None]


def test_a_model_that_was_fitted_to_such_columns_as_numbers_reads_them_as_before(read):
    frame = pl.DataFrame({"site": CODES, "f": [True, False, None, True]})
    encoder = Encoder.of(frame.cast(pl.Float64))
    table = read(frame, subject=False)
    np.testing.assert_array_equal(encoder(pl.DataFrame([table.variable("site"), table.variable("f")])), encoder(frame))


def test_a_site_is_adjusted_for_as_a_factor(run, plan_of):
    rng = np.random.default_rng(0)
    site = rng.choice([1, 2, 9], 60)
    arm = (rng.random(60) < np.where(site == 2, 0.8, 0.3)).astype(int)
    y = arm + 3.0 * (site == 2) + rng.normal(size=60)
    plan = plan_of("effect", treatment="arm", control=0, randomized=True, outcome="y", covariates="SITEID")
    found = run(plan, data={"trial": {"arm": arm, "y": y, "SITEID": site}})
    design = np.column_stack([arm, site == 1, site == 2, site == 9])
    assert found("difference", method="adjusted") == pytest.approx(np.linalg.lstsq(design, y)[0][0])
