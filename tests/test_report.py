import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import erplan
from erplan.report.alignment import aligned_rows
from erplan.report.blocks import INDENT, Span, Table
from erplan.report.numbers import estimate, fixed, p_value
from erplan.report.paging import PAGE_HEIGHT, PAGE_WIDTH, letter_width, table_pages
from erplan.report.view import Entry
from erplan.results import INTERVAL, Term

HOSTILE = ["<script>document.title='x'</script>", "{\\b ≥ 65 $a$}", "=1+1"]


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        assert not os.environ.get("CI"), f"CI installs {names[0]}"
        pytest.skip(f"{names[0]} is not installed")
    return found


@pytest.fixture(scope="module")
def output(run, plan_of, trial):
    data = trial.with_columns(pl.col("arm").replace(dict(zip(["Placebo", "Low dose", "High dose"], HOSTILE)))).rename(
        {"age": "a&b"}
    )
    keys = {
        "treatment": "arm",
        "control": HOSTILE[0],
        "outcome": {"time": "days", "event": "relapsed = 1"},
        "title": "<i>x",
        "number": "14.2",
        "footnotes": "A {note}.",
        "population": "all",
        "confidence": 0.9,
        "methods": "adjusted",
    }
    plan = plan_of("effect", dag={"edges": ["arm, a&b -> days", "u <-> days"], "latent": ["u"]}, **keys)
    plan["populations"] = {"all": {"where": '"a&b" > 0', "label": "Adults"}}
    return run(plan, data={"trial": data}).output


def test_the_report_opens_offline_with_findings_first_and_text_as_text(output):
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=flags).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(output.report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [output.report.as_uri()] and not errors
        assert page.locator("h2").first.inner_text() == "Findings" and page.locator("script, i").count() == 0
        assert all(label in page.inner_text("#findings") for label in HOSTILE)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert page.locator("svg.diagram .adjusted").text_content() == "a&b"
        links = page.eval_on_selector_all("nav a", "links => links.map(link => link.hash)")
        assert len(links) == 6 and all(page.locator(link).count() == 1 for link in links)
        page.set_viewport_size({"width": 420, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_the_document_opens_in_libreoffice_with_its_contents_figures_and_text_as_text(output, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--convert-to", "fodt", "--outdir", tmp_path, output.folder / "tables.rtf"]
    subprocess.run([program("soffice"), profile, *convert], check=True, capture_output=True, timeout=240)
    document = ElementTree.parse(tmp_path / "tables.fodt")
    (contents,) = document.iterfind(".//{*}table-of-content")
    entries = ["".join(entry.itertext()) for entry in contents.iterfind("{*}index-body/{*}p")]
    assert [entry for entry in entries if entry] == [
        "Table 14.2<i>x2",
        "Figure 14.2<i>x. Kaplan-Meier curves3",
        "Figure 14.2a<i>x. Check of proportional hazards4",
    ]
    assert len(document.findall(".//{*}h")) == 3 and len(document.findall(".//{*}image")) == 2
    text = " ".join("".join(document.getroot().itertext()).split())
    for expected in (*HOSTILE, "Population: Adults (300 patients)", "A {note}.", "Source: results.csv"):
        assert expected in text


def test_only_results_get_files_and_no_table_shows_sql(output):
    assert {path.name for path in output.folder.rglob("*.rtf")} == {"tables.rtf", "efficacy.rtf"}
    table = (output.folder / "a" / "efficacy.rtf").read_text()
    assert "Table 14.2" in table and "relapsed = 1" not in table and "> 0" not in table


def test_the_closing_note_gives_the_level_that_was_used(output):
    assert "Intervals are 90% unless stated" in output.report.read_text()


def test_decimal_points_line_up():
    cells = ["86", "75.2 (8.6)", "-0.5 (12.1)", "6 (7.0%)", "22 (26.2%)", "(-2.08, 1.15)", "<0.0001", "1,200.5", "none"]
    rows = aligned_rows(Table("t", "", ["", "n"], [["", cell] for cell in cells]))
    assert [row.cells[0].text.rstrip() for row in rows] == [
        "   86",
        "   75.2 (8.6)",
        "   -0.5 (12.1)",
        "    6  (7.0%)",
        "   22 (26.2%)",
        "  (-2.08, 1.15)",
        "   <0.0001",
        "1,200.5",
        "none",
    ]


@pytest.mark.parametrize("size", range(2, 8))
def test_a_page_never_starts_within_a_short_group(size):
    rows = [[f"{INDENT}level {k}" if k % size else f"variable {k}", str(k)] for k in range(90)]
    pages = table_pages(Table("t", "Title", ["", "n"], rows), PAGE_HEIGHT)
    assert len(pages) > 2 and {page.rows[0].depth for page in pages} == {0}
    assert [int(row.cells[0].text) for page in pages for row in page.rows] == list(range(90))


def test_a_page_that_starts_within_a_long_group_names_it():
    rows = [["Skin", "9"], *([f"{INDENT}term {k}", "1"] for k in range(60))]
    first, second = table_pages(Table("t", "Title", ["", "n"], rows), PAGE_HEIGHT)
    assert second.rows[0].labels == ["Skin (continued)"] and len(first.rows) + len(second.rows) == 62


def test_a_wide_table_goes_on_to_other_pages_with_its_labels_and_whole_spans():
    spans = [Span(f"arm {k}", 3) for k in range(9)]
    row = ["label", *(f"{k}.00 (1.00, 2.00)" for k in range(27))]
    pages = table_pages(Table("t", "", ["", *"abc" * 9], [row], spans=spans), PAGE_HEIGHT)
    assert len(pages) > 1 and all(page.rows[0].labels == ["label"] for page in pages)
    assert [span for page in pages for span in page.panel.table.spans] == spans
    assert [cell.text for page in pages for cell in page.rows[0].cells] == row[1:]
    assert all(sum(page.panel.widths) * letter_width(page.panel.font_size) <= PAGE_WIDTH for page in pages)


def test_contradicted_independencies_are_named_once_in_the_whole_report(run, plan_of, trial):
    keys = {"treatment": "arm", "control": "Placebo", "outcome": "change"}
    plan = plan_of("effect", dag={"edges": ["arm, baseline, auc -> change"]}, **keys)
    plan["analyses"]["b"] = {"varies": "a", "variance": "robust"}
    ran = run(plan, data={"trial": trial})
    for text in (ran.findings, ran.output.report.read_text()):
        assert len(re.findall("(?:arm|auc) is independent of (?:arm|auc)", text)) == 1


def test_a_table_says_when_it_is_of_part_of_a_population_and_numbers_are_not_shared(run, plan_of, trial):
    plan = plan_of("summary", variables="age", population="itt", where="sex = 'F'", number="1")
    plan["populations"] = {"itt": "age > 0"}
    women = len(trial.filter(sex="F"))
    table = (run(plan, data={"trial": trial}).folder / "a" / "summary.rtf").read_text()
    assert f"Population: ITT (a subset of {women} of 300 patients)" in table
    plan["analyses"]["b"] = plan["analyses"]["a"]
    with pytest.raises(erplan.Refusal, match="'a' has the number 1 too"):
        erplan.check(plan, data={"trial": trial})


def test_a_sap_draws_the_graph_of_hypotheses(tmp_path, plan_of):
    plan = plan_of("effect", treatment="arm", control="A", outcome="y", randomized=True)
    graph = {"analyses": ["a: B", "a: C"], "weights": [1, 0], "transitions": [[0, 1], [1, 0]]}
    plan["multiplicity"] = [{"method": "graph", **graph}]
    assert 'alt="The graph of the hypotheses"' in erplan.render_sap(plan, tmp_path / "sap.html").read_text()


def test_a_label_is_no_formula_in_a_spreadsheet_and_reads_back_whole(output):
    assert ",'=1+1," in (output.folder / "results.csv").read_text() and "=1+1" in output.table["arm"]


def test_a_sap_renders_without_data(tmp_path, root):
    for plan in [*(root / "plans").glob("*.toml"), root / "tests" / "plans" / "cdisc_pilot.toml"]:
        page = erplan.render_sap(plan, tmp_path / "sap.html").read_text()
        assert "Table shells" in page and "x.x" in page
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(erplan.Refusal, match="exists"):
        erplan.render_sap(plan, tmp_path / "mine.html")


def test_numbers_are_written_as_a_statistician_would():
    assert [fixed(0.125, 2), fixed(-0.004, 2), p_value(0.04996), p_value(1e-9)] == [
        "0.13",
        "0.00",
        "0.04996",
        "<0.0001",
    ]
    slope = Entry(Term("slope", INTERVAL), statistics={"estimate": 0.028096, "lower": 0.02461, "upper": 0.03159})
    assert estimate(slope) == "0.0281 (0.0246 to 0.0316)"
