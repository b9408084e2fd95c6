"""The page, from the command line and in headless Chromium."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from bierlab.cli.main import app
from bierlab.errors import BadInput
from bierlab.report.loading import Failure
from bierlab.report.page import write_report
from bierlab.report.results import Results
from support.reports import DATA, edited, plain

MARKUP = '<img src=x onerror="alert(1)"> $\\bad{$ --> &amp;'


def bierlab(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def opened(browser, path):
    """The page, which has fetched nothing, logged nothing, and shown every figure."""
    page, events = browser.new_page(offline=True, viewport={"width": 420, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    assert events == [path.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 200)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    return page


def test_files_of_format_1_make_one_offline_page_and_its_figures(browser, tmp_path):
    files = [DATA / f"format1{kind}.json" for kind in ("", "-circuits", "-minimal")]
    bierlab("report", *files, "-o", tmp_path / "r.html", "--figures", tmp_path / "figures")
    page = opened(browser, tmp_path / "r.html")
    names = ["1-time", "1-links", "2-time", "2-links", "2-circuits", "3-time", "3-links"]
    assert page.locator("figcaption .file").all_inner_texts() == names
    for name in names:
        assert ElementTree.parse(tmp_path / "figures" / f"{name}.svg").getroot().tag.endswith("svg")
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert "fewer than ring" in page.inner_text("#study-1 .verdict")
    assert page.text_content("#study-1 pre") == (
        "bierlab run allgather --topo leaf-spine:leaves=2,hosts=2,spines=1 --backend sim "
        "--seed 0 --algo multicast,ring -b 65536 -e 262144 -f 4"
    )
    cells = ["-", "multicast", "420 ms", "390 ms", "1.08", "-", "-", "20.6 MiB", "0 B", "0", "-"]
    assert page.locator("#study-3 td").all_inner_texts() == cells


def test_names_stay_text_and_doubtful_figures_are_flagged(browser, tmp_path):
    result = {"algo": MARKUP, "op": MARKUP, "cpu_limited": True, "wrong": 3}
    run = edited(result=result, trace=MARKUP, topo="mine.yaml")
    write_report(run, tmp_path / "r.html", failed=[Failure(error=MARKUP)])
    page = opened(browser, tmp_path / "r.html")
    assert page.locator("img").count() == page.locator("figure").count() == 2
    for place in ("#study-1 h2", "td.algo", "pre", "#failed li", ".alarm"):
        assert MARKUP in page.locator(place).first.text_content()
    assert page.locator("td.time").first.inner_text().startswith("(CPU)")
    assert "set by the machine" in page.inner_text(".caution")
    assert "checked and right" not in page.inner_text("body")
    with page.expect_download() as download:
        page.click("a[download]")
    assert download.value.path().read_text() == run.topology


def test_run_writes_the_page_that_report_makes_from_its_file(tmp_path):
    run = ["run", "broadcast", "--topo", "single-switch:hosts=2", "--backend", "sim", "--size", "9"]
    bierlab(*run, "--json", tmp_path / "r.json", "--report", tmp_path / "a.html")
    bierlab("report", tmp_path / "r.json", "-o", tmp_path / "b.html")
    assert (tmp_path / "a.html").read_text() == (tmp_path / "b.html").read_text()


def test_bad_input_writes_nothing(tmp_path):
    good, damaged = DATA / "format1-minimal.json", plain("format1-circuits")
    del damaged["results"][0]["details"]["ocs"]["way"]
    (tmp_path / "d.json").write_text(json.dumps(damaged))
    page, folder = ["-o", tmp_path / "r.html"], ["--figures", tmp_path / "figures"]
    for words, message in [
        (["report", good, tmp_path / "none.json", *page], "cannot read"),
        (["report", good, "-o", tmp_path / "d.json"], "end its name in .html"),
        (["report", good, *page, "--figures", tmp_path / "d.json"], "not a folder"),
        (["report", tmp_path / "d.json", *page, *folder], "details of allreduce are damaged"),
        (["run", "allgather", "--report", tmp_path / "no" / "r.html"], "there is no folder"),
    ]:
        with pytest.raises(BadInput, match=message):
            bierlab(*words)
    with pytest.raises(BadInput, match="no results"):
        write_report(Results(backend="sim", results=[]), tmp_path / "r.html")
    assert [path.name for path in tmp_path.iterdir()] == ["d.json"]
