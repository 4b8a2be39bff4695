import datetime
import json

import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

from erplan import r
from erplan.data.readers import Raw
from erplan.errors import ErplanWarning, Refusal

CLEAN = "id,arm,größe,day\n007,Placebo,1.5,2024-01-31\n008,Drug ≥ 5,,2024-02-01\n010,Placebo,0,\n"
EXPECTED = pl.DataFrame(
    {
        "id": ["007", "008", "010"],
        "arm": ["Placebo", "Drug ≥ 5", "Placebo"],
        "größe": [1.5, None, 0],
        "day": [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1), None],
    }
)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        ("\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",,\n"), {}),
        (CLEAN.replace(",,", ",NA,").replace(",\n", ",.\n"), {}),
        (CLEAN.replace(",,", ",-99.0,"), {"missing": [-99]}),
        (CLEAN.replace(",", ";").replace("1.5", "1,5"), {"separator": ";", "decimal": ","}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {"separator": "\t", "encoding": "utf-16"}),
        *((CLEAN.replace(",", mark), {}) for mark in ";\t|"),
        (CLEAN.replace(",", ";").replace("1.5", "1,5"), {"decimal": ","}),
        ("sep=;\r\n" + CLEAN.replace(",", ";"), {}),
        (
            CLEAN.replace(",", ";").replace("1.5", "<2").replace(";;", ";-9,9;"),
            {"decimal": ",", "missing": -9.9, "recode": {"größe": {"<2": 1.5}}},
        ),
        ("Listing 1\n\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.replace("010,Placebo", "010,placebo "), {"recode": {"arm": {"placebo": "Placebo"}}}),
        (CLEAN.replace("2024-01-31", "31JAN2024").replace("2024-02-01", "01FEB2024"), {"dates": {"day": "%d%b%Y"}}),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_frame(read, content, options):
    assert_frame_equal(read(content, **options).frame, EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Listing 1\n" + CLEAN, "skip_rows"),
        ("Listing 1,,,\n" + CLEAN, "skip_rows"),
        (CLEAN + "011,Placebo\n", "Line 5 has 2 fields"),
        (CLEAN.replace("1.5", "1,5"), "Line 2 has 5 fields"),
        (CLEAN.replace("day", "arm"), "'arm' twice"),
        (CLEAN + CLEAN, "header comes again"),
        (CLEAN.replace("≥", "").encode("cp1252"), "encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
        (CLEAN.replace("Drug", '"Drug'), "Line 3"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


@pytest.mark.parametrize("value", ["<LLOQ", '"1,5"', "N/A", "12%"])
def test_a_number_with_text_after_many_rows_never_becomes_a_category(read, value):
    table = read("id,x\n" + "".join(f"{k},{k % 7}.5\n" for k in range(1, 300)) + f"300,{value}\n")
    with pytest.raises(Refusal, match="row 300 holds"):
        table.variable("x")
    assert table.filter("id < 300").variable("x").dtype == pl.Float64


@pytest.mark.parametrize("form", ["{}.5 kg", "${}", "{}/2/2025"])
def test_measurements_with_units_and_dates_are_no_categories_but_a_few_doses_are(read, form):
    table = read("id,x,dose\n" + "".join(f"{k},{form.format(k)},{k % 4}0 mg\n" for k in range(1, 13)))
    with pytest.raises(Refusal, match="is text with 12 values"):
        table.variable("x")
    assert len(table.variable("dose").dtype.categories) == 4


@pytest.mark.parametrize("date", ["3/2/2025", "03.02.25", "2025/02/03", "03FEB2025", "3 Feb 2025 10:00", "Feb 3, 2025"])
@pytest.mark.parametrize("expression", ["stop - start", "stop > start"])
def test_a_date_in_another_spelling_asks_for_its_format(read, date, expression):
    with pytest.raises(Refusal, match="`dates`"):
        read(f'id,start,stop\n1,"{date}","{date}"\n', derive={"x": expression})


@pytest.mark.parametrize("date", ["03/2025", "2025/3", "3 2 2025"])
def test_a_partial_or_spaced_date_is_never_compared_letter_by_letter(read, date):
    with pytest.raises(Refusal, match="letter by letter"):
        read(f"id,start,stop\n1,{date},{date}\n", derive={"x": "stop > start"})


def test_decimal_commas_throughout_are_no_category_either(read):
    with pytest.raises(Refusal, match="set `decimal`"):
        read("id;x\n1;1,5\n2;2,5\n", separator=";").variable("x")
    with pytest.raises(Refusal, match=r"row 2 holds '1\.250'.*may mark thousands"):
        read("id;x\n1;1,5\n2;1.250\n", separator=";", decimal=",").variable("x")


def test_labels_that_differ_in_case_are_refused(read):
    with pytest.raises(Refusal, match="recode"):
        read(CLEAN.replace("010,Placebo", "010,placebo")).categories("arm")


def test_identifiers_stay_distinct_and_whole_numbers_are_written_plainly(read):
    table = read("id,site\n1.10,2.0\n1.1,10\n1e1,2.5\n")
    assert table.subjects().to_list() == ["1.10", "1.1", "1e1"]
    assert list(table.categories("site").dtype.categories) == ["2", "2.5", "10"]


def test_a_nonmem_table(read):
    table = read(
        "TABLE NO.  1\n id     DV\n  1.0000E+00  2.5000E-01\n  2.0000E+00  .\n", "sdtab.tab", skip_rows=1, separator=" "
    )
    assert table.frame["DV"].to_list() == [0.25, None]


def test_typed_formats_give_the_same_frame_and_their_labels(read, tmp_path):
    expected = EXPECTED.rename({"größe": "size"})
    expected.write_parquet(tmp_path / "t.parquet")
    pyreadstat.write_xport(expected, tmp_path / "t.xpt", column_labels={"size": "Size (cm)"})
    r.call(
        """function(path, arm) saveRDS(data.frame(id = c("007", "008", "010"), arm = factor(arm),
          size = structure(c(1.5, NA, 0), label = "Size (cm)"),
          day = as.Date(c("2024-01-31", "2024-02-01", NA))), path)""",
        path=str(tmp_path / "t.rds"),
        arm=expected["arm"].to_list(),
    )
    kinds = {"id": "string", "arm": "string", "size": "decimal", "day": "date"}
    described = [{"name": n, "dataType": kind, "targetDataType": "integer"} for n, kind in kinds.items()]
    described[2]["label"] = "Size (cm)"
    (tmp_path / "t.json").write_text(
        json.dumps({"records": 3, "columns": described, "rows": expected.rows()}, default=str)
    )
    for suffix in ("parquet", "xpt", "rds", "json"):
        table = read(None, f"t.{suffix}")
        assert_frame_equal(table.frame, expected)
        assert suffix == "parquet" or table.titles["size"] == "Size (cm)"


def test_sas7bdat_with_labels(read, tmp_path):
    path = r.call('function() system.file("examples", "iris.sas7bdat", package = "haven")')[0]
    table = read(None, path, subject=False)
    assert table.frame["Sepal_Length"].mean() == pytest.approx(5.843333) and len(table) == 150


def test_a_workbook_keeps_every_digit_and_every_stray_word(read, tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("data")
        sheet.write_row(0, 0, ["Listing 1"])
        sheet.write_row(2, 0, ["id", "x", "day", "conc", "gaps"])
        for k in range(1, 1200):
            row = [
                f"{k:05d}",
                k / 7e9,
                datetime.date(2024, 1, 1),
                "<LLOQ" if k == 1100 else k,
                "NA" if k == 2 else k / 7e9,
            ]
            sheet.write_row(k + 3, 0, row)
    table = read(None, "t.xlsx", skip_rows=1)
    assert table.frame.row(0) == (
        "00001",
        pytest.approx(1 / 7e9, rel=1e-14),
        datetime.date(2024, 1, 1),
        "1",
        pytest.approx(1 / 7e9, rel=1e-14),
    )
    assert table.frame["gaps"][1] is None
    with pytest.raises(Refusal, match="row 1100 holds '<LLOQ'"):
        table.numbers("conc")
    with pytest.raises(Refusal, match="skip_rows"):
        read(None, "t.xlsx")


def test_dataset_json_and_xpt_agree_on_the_pilot_study(read, shared_data):
    xpt, other = (
        read(None, str(shared_data / "cdisc_pilot" / name), subject="USUBJID")
        for name in ("adsl.xpt", "adsl_example.json")
    )
    common = ["USUBJID", "AGE", "SITEGR1", "TRTSDT", "WEIGHTBL", "TRT01PN", "DTHFL"]
    assert_frame_equal(xpt.frame.select(common), other.frame.select(common))
    assert xpt.titles["AGE"] == other.titles["AGE"] == "Age"


@pytest.mark.parametrize("suffix", ["xpt", "sas7bdat", "xlsx", "json", "parquet", "rds", "docx"])
def test_a_damaged_file_is_refused(read, suffix):
    with pytest.raises(Refusal, match=r"data\.trial"):
        read(b"not data at all", f"t.{suffix}")


def test_a_join_never_multiplies_rows_or_misses_a_key_silently(read):
    join = [{"data": "other", "on": "id"}]
    with pytest.warns(ErplanWarning, match="1 rows of 'trial' have no match"):
        joined = read(CLEAN, others={"other": {"id": ["010", "007"], "age": [3, 1]}}, join=join)
    assert joined.frame["age"].to_list() == [1, None, 3]
    with pytest.raises(Refusal, match="multiply rows"):
        read(CLEAN, others={"other": {"id": ["007", "007"], "age": [1, 2]}}, join=join)
    with pytest.raises(Refusal, match="leading zeros"):
        read(CLEAN, others={"other": {"id": [7, 8, 10], "age": [1, 2, 3]}}, join=join)


def test_a_label_survives_a_join_from_a_frame_in_memory(read):
    other = Raw(pl.DataFrame({"id": ["007", "008", "010"], "age": [1, 2, 3]}), {"age": "Age (years)"})
    table = read(CLEAN, others={"other": other}, join={"data": "other", "on": "id", "suffix": "_0"})
    assert table.titles == {"age_0": "Age (years)"}


def test_points_that_mark_thousands_are_not_read_as_decimals(read):
    def content(*cells):
        return "id;x\n" + "".join(f"{k};{cell}\n" for k, cell in enumerate(cells))

    with pytest.raises(Refusal, match=r"holds 1\.707 .* mark thousands"):
        read(content("950", "1.707", "12.000", "", "870", "1.250"))
    for decimals in (
        ["1.707", "2.000", "1.250"],
        ["1.333", "1.667", "2.333", "8", "12", "24"],
        ["950", "1.707", "12.05", "1.25"],
    ):
        assert read(content(*decimals)).numbers("x").to_list() == list(map(float, decimals))
