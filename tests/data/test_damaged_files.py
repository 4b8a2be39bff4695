"""Files that would lose or gain patients without a word."""

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from erplan.errors import Refusal


def notes(**replaced):
    cells = dict.fromkeys(range(1, 9), "ok") | {int(key[1:]): cell for key, cell in replaced.items()}
    return "id,y,note\n" + "".join(f"{k},{k / 2},{cell}\n" for k, cell in cells.items())


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (notes(r3='"ok'), 4),
        (notes(r8='"ok').rstrip(), 9),
        (notes(r3='"ok', r6='"ok'), 4),
        (notes(r3='"ok', r6='5"'), 4),
        (notes(r3='"ok, fine', r4='ok"'), 4),
        (notes(r3='"ok', r6='"quoted, properly"'), 4),
        (notes(r1='"two\nlines"', r3='"ok', r6='5"').replace("\n", "\r\n"), 5),
        ("\n" + notes().replace("2,1.0", '"2,1.0').replace("5,2.5", '5",2.5'), 4),
    ],
)
def test_a_quote_that_swallows_rows_is_refused_with_its_line(read, content, line):
    with pytest.raises(Refusal, match=f"Line {line} has a quote"):
        read(content)


@pytest.mark.parametrize("cell", ['"seen twice,\nthen lost"', '"a\n\nb\n"', '5" tall', '"said ""no, no"",\nand left"'])
def test_a_comment_may_hold_line_breaks_and_quotes(read, cell):
    assert read(notes(r3=cell)).frame["id"].to_list() == list(range(1, 9))


def transport(path, rows, name="FIRST", version=5):
    frame = pl.DataFrame({"id": [float(k) for k in range(rows)], "y": [1.5] * rows, "arm": ["Placebo"] * rows})
    pyreadstat.write_xport(frame, path, table_name=name, file_format_version=version)
    return path.read_bytes()


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_cut_anywhere_is_refused(read, tmp_path, version):
    whole = transport(tmp_path / "whole.xpt", 40, version=version)
    assert len(read(whole, "t.xpt")) == 40
    start = whole.index(b"HEADER RECORD*******OBS") + 80
    for end in sorted({*range(80, len(whole), 80), *range(start, start + 40 * 23, 7 * 23), len(whole) - 1}):
        if end == start and version == 5:
            continue  # that is a whole file, with no rows
        with pytest.raises(Refusal, match="cut short"):
            read(whole[:end], "t.xpt")


def test_one_member_of_a_transport_file_is_read_only_by_name(read, tmp_path):
    both = transport(tmp_path / "a.xpt", 10) + transport(tmp_path / "b.xpt", 2, "SECOND")[240:]
    with pytest.raises(Refusal, match=r"'FIRST', 'SECOND'\. Set `member`"):
        read(both, "t.xpt")
    assert [len(read(both, "t.xpt", member=name)) for name in ("first", "SECOND")] == [10, 2]


def test_two_transport_files_joined_end_to_end_are_two_members(read, tmp_path):
    both = transport(tmp_path / "a.xpt", 10) + transport(tmp_path / "b.xpt", 2, "SECOND")
    assert [len(read(both, "t.xpt", member=name)) for name in ("FIRST", "SECOND")] == [10, 2]


ROWS = "id,arm,y\n" + "".join(f"{k},A,{k}.5\n" for k in range(1, 9))


@pytest.mark.parametrize("subject", ["id", False])
@pytest.mark.parametrize(
    "last", ["Total,,40", "TOTAL (n=8),A,40", "Mean:,,5", ",Grand total,40", ",,40", "Source: the sponsor,,"]
)
def test_a_row_of_totals_or_a_footnote_is_no_patient(read, last, subject):
    with pytest.raises(Refusal, match=r"Row 9 .* looks like a total"):
        read(f"{ROWS}{last}\n", subject=subject)


@pytest.mark.parametrize("content", [ROWS + "合計,,40\n", ROWS.replace("5,A", "A Total,,12\n5,A")])
def test_a_total_is_known_by_its_patient_in_any_language_or_place(read, content):
    with pytest.raises(Refusal, match="looks like a total"):
        read(content)


def test_a_total_that_the_plan_excludes_and_a_parameter_called_total_are_accepted(read):
    assert len(read(f"{ROWS}Total,,40\n", where="id <> 'Total'")) == 8
    assert len(read("param,id,y\nItem,1,2\nTotal,1,2\nItem,2,3\nTotal,2,3\n")) == 4
    assert len(read(f"{ROWS}9,,\n")) == 9


def workbook(path, *cells):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["id", "y"])
        for k, cell in enumerate(cells, 1):
            sheet.write(k + 2, 1, k)
            if str(cell).startswith("#"):
                sheet.write_formula(k + 2, 2, "=1/0", None, cell)
            else:
                sheet.write(k + 2, 2, cell)
    return path.read_bytes()


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#N/A"])
def test_an_error_cell_is_missing_only_if_the_plan_says_so(read, tmp_path, error):
    for content, name in (
        (workbook(tmp_path / "w.xlsx", 1.5, error), "t.xlsx"),
        (f"\n\nid,y\n1,1.5\n2,{error}\n", "t.csv"),
    ):
        with pytest.raises(Refusal, match=f"Row 2 of 'y' holds the spreadsheet error {error}"):
            read(content, name, skip_rows=1)
        assert read(content, name, skip_rows=1, missing=error).frame["y"].to_list() == [1.5, None]


def test_a_decimal_comma_concerns_only_the_text_cells_of_a_workbook(read, tmp_path):
    content = workbook(tmp_path / "w.xlsx", 1.926, "2,5", 1e-12, 3)
    assert read(content, "t.xlsx", decimal=",").frame["y"].to_list() == [1.926, 2.5, 1e-12, 3]
    with pytest.raises(Refusal, match="may mark thousands"):
        read(workbook(tmp_path / "w.xlsx", 1.5, "1.926"), "t.xlsx", decimal=",").numbers("y")


def test_a_header_without_rows_is_a_data_set_without_rows(read, tmp_path):
    empty = pl.DataFrame(schema={"id": pl.Float64, "y": pl.Float64, "arm": pl.String})
    for content, name in (("id;y;arm\n", "t.csv"), (transport(tmp_path / "e.xpt", 0), "t.xpt"), (empty, "unused")):
        table = read(content, name, derive={"twice": "2 * y"}, where="arm = 'A' AND twice > 1")
        assert (len(table), len(table.subjects()), len(table.categories("arm"))) == (0, 0, 0)


def test_a_file_of_no_events_gives_a_table_of_zeros(run, plan_of, tmp_path):
    (tmp_path / "ae.csv").write_text("id,term,serious\n")
    plan = plan_of(
        "summary", subject="id", data="trial", events={"data": "ae", "terms": "term", "where": "serious = 'Y'"}
    )
    plan["data"]["ae"] = {"path": str(tmp_path / "ae.csv")}
    assert run(plan, data={"trial": {"id": [1, 2, 3]}})("summary", "n", variable="any event") == 0


@pytest.mark.parametrize(("declared", "cause"), [(50, "more than the 50 rows"), (150, "100 of the 150 rows")])
def test_a_transport_file_must_hold_the_rows_that_it_declares(read, tmp_path, declared, cause):
    pyreadstat.write_xport(pl.DataFrame({"id": range(100)}), tmp_path / "t.xpt", file_format_version=8)
    content = (tmp_path / "t.xpt").read_bytes().replace(b"%15d" % 100, b"%15d" % declared)
    with pytest.raises(Refusal, match=cause):
        read(content, "t.xpt")
