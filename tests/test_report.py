import os
import re
import shutil
import subprocess

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import erplan
from erplan.report.blocks import Table
from erplan.report.numbers import estimate, fixed, p_value
from erplan.report.rtf import rtf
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
    }
    return run(
        plan_of("effect", dag={"edges": ["arm, a&b -> days", "u <-> days"], "latent": ["u"]}, **keys),
        data={"trial": data},
    ).output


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
        page.set_viewport_size({"width": 420, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_an_rtf_table_opens_in_libreoffice_with_its_labels_as_text(output, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--convert-to", "html", "--outdir", tmp_path, output.folder / "a" / "efficacy.rtf"]
    subprocess.run([program("soffice"), profile, *convert], check=True, capture_output=True, timeout=240)
    text = " ".join((tmp_path / "efficacy.html").read_text().split())
    for expected in (
        "&lt;script&gt;document.title",
        "{\\b ≥ 65 $a$}",
        "Table 1.1",
        "300 patients",
        "Source: results.csv",
    ):
        assert expected in text


@pytest.mark.parametrize("size", range(2, 8))
def test_an_rtf_page_never_starts_within_a_short_group(size):
    rows = [[f"\u2003level {k}" if k % size else f"variable {k}", str(k)] for k in range(90)]
    pages = rtf(Table("t", "Title", ["", "n"], rows), "1", "study", "all", "source").decode().split("\\pagebb")
    found = [re.findall(r"(level|variable) (\d+)", page) for page in pages]
    assert len(pages) > 2 and {page[0][0] for page in found} == {"variable"}
    assert [int(k) for page in found for _, k in page] == list(range(90))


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
