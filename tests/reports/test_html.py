"""The HTML report, as headless Chromium shows it."""

import dataclasses
import itertools
import runpy
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="Chromium and its driver are not installed")

PROGRAM = '''\
def unrelated():
    pass


def f(x):
    """A docstring."""
    y = x + 1
    名前 = "é"; print(名前)  # A comment.
    return y * 2
'''
LOOP = """\
import suture

def f(x):
    x = x * 2
    for i in range(6):
        suture.graph_break()
        if i % 2:
            x = x + 1
            print(x)
    return x - 1
"""
# The colour of each element that has text, and of what lies behind it.
COLORS = """
const behind = node => {
  const color = getComputedStyle(node).backgroundColor;
  return color.startsWith("rgba") ? behind(node.parentElement) : color;
};
return [...document.querySelectorAll(".suture-report *")]
  .filter(node => [...node.childNodes].some(child => child.nodeType == Node.TEXT_NODE && child.data.trim()))
  .map(node => [node.textContent, getComputedStyle(node)[node.tagName == "text" ? "fill" : "color"], behind(node)]);
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    # Chromium's sandbox does not start as root. It is given local files only, and can resolve no name.
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(html, theme="light", width=1200):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        features = [{"name": "prefers-color-scheme", "value": theme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.get((tmp_path / "report.html").as_uri())

        def find(selector):
            return browser.find_elements(By.CSS_SELECTOR, selector)

        def texts(selector):
            return [element.get_attribute("textContent") for element in find(selector)]

        return SimpleNamespace(find=find, texts=texts, run=browser.execute_script)

    yield show
    assert browser.get_log("browser") == []  # A bad path, or a fetch that the page's policy refused, is logged.


@pytest.fixture
def load(tmp_path):
    def load(source, name="program.py"):
        (tmp_path / name).write_text(source, encoding="utf-8")
        return runpy.run_path(str(tmp_path / name))["f"]

    return load


@pytest.fixture
def report(load):
    return suture.explain(load(PROGRAM))(vec())


@pytest.fixture
def busy_report(load):
    """Has every kind of record, and regions in every colour."""
    f = compile_always(load(LOOP), dynamic=False, options={"recompile_limit": 3})
    with pytest.warns(suture.RecompileLimitWarning):
        for size in (2, 3, 4, 5):
            f(vec(size))
    return dataclasses.replace(suture.report(f), outcome=suture.Outcome.raised(ValueError("no")))


def test_source_is_coloured_by_region_with_breaks_in_place(show, report):
    page = show(report.to_html())
    assert page.texts(".line .text") == PROGRAM.splitlines()[4:]
    assert page.texts(".line .tags") == ["", "", "R1", "", "R2"]
    plain, _, first, _, second = (line.value_of_css_property("background-color") for line in page.find(".line"))
    assert len({plain, first, second}) == 3
    assert page.texts(".line mark") == ["print(名前)"]
    assert page.texts(".line:has(mark) + .callout") == ["B003 print is code that suture has no model of."]
    assert page.texts(".line .string, .line .comment") == ['"""A docstring."""', '"é"', "# A comment."]


def test_the_flow_runs_downwards_and_leads_to_the_details(show, report):
    page = show(report.to_html())
    labels = sorted(page.find(".flow .title, .flow .terminal text"), key=lambda label: label.rect["y"])
    expected = ["f()", "Region 1", "B003 at program.py:8", "Region 2", "end of the call"]
    assert ([label.text for label in labels], len(page.find(".flow .edge"))) == (expected, 4)
    for link, heading in ((".flow .region", "Region 2"), (".flow .break", "B003"), (".tags a", "Region 2")):
        page.find(link)[-1].click()
        assert page.texts(":target h3 .tag") == [heading]


def test_the_flow_of_a_loop_has_no_overlap_and_one_box_for_recompiled_regions(show, busy_report):
    page = show(busy_report.to_html())
    boxes, [picture] = sorted((box.rect for box in page.find(".flow rect")), key=lambda box: box["y"]), page.find("svg")
    assert all(upper["y"] + upper["height"] < lower["y"] for upper, lower in itertools.pairwise(boxes))
    for part in page.find(".flow .edge, .flow text"):
        assert 0 <= part.rect["x"] - picture.rect["x"] <= picture.rect["width"] - part.rect["width"]
    assert any(edge.rect["x"] < boxes[0]["x"] - 5 for edge in page.find(".flow .edge"))  # The way back.
    assert page.texts(".flow .region .title")[0].startswith("Regions 1, ")


def test_a_region_unfolds_to_its_graph_guards_fusion_and_llvm_ir(show, report):
    region = report.regions[0] = dataclasses.replace(report.regions[0], fusion=["`a` < b."], library_calls=["np.sort"])
    page = show(report.to_html())
    assert "1 native kernel, 1 library call1 run in " in page.texts("#region-1 h3")[0]
    assert page.texts("#region-1 dd")[1:] == ["7", "np.sort"]
    contents = page.find("#region-1 details > :not(summary)")
    assert not any(content.is_displayed() for content in contents)
    for summary in page.find("#region-1 summary"):
        summary.click()
    expected = [str(region.graph), "\n".join(region.guards), "a < b.", region.llvm_ir()]
    assert [content.text.split() for content in contents] == [text.split() for text in expected]


def test_breaks_fallbacks_and_recompiles_have_their_words(show, busy_report):
    origin = suture.Location("other.py", 3, -1, "", source="  total = x.sum()")
    item = busy_report.breaks[0] = dataclasses.replace(busy_report.breaks[0], origin=origin)
    page = show(busy_report.to_html())
    assert page.texts("#break-1 .place pre") == ["suture.graph_break()", "total = x.sum()"]
    assert page.texts("#break-1 .hint, #break-1 .aside") == [f"{item.count} times", f"Hint: {item.hint}"]
    assert page.texts(".fallback .tag")[0] == "E001"
    assert page.texts(".recompile code") == [each.guard for each in busy_report.recompiles]
    assert page.texts(".outcome") == ["raised ValueError: no"]


def luminance(color):
    channels = np.array(color.removeprefix("rgb(").removesuffix(")").split(","), float) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(show, busy_report, theme):
    for text, color, background in show(busy_report.to_html(), theme).run(COLORS):
        darker, lighter = sorted([luminance(color), luminance(background)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (text, color, background)
        assert (luminance(background) > 0.5) == (theme == "light")


def test_a_narrow_window_does_not_scroll_sideways(show, busy_report):
    page = show(busy_report.to_html(), width=400)
    page.run("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.run("return document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize("form", ["to_html", "_repr_html_"])
def test_users_text_stays_text_and_nothing_is_fetched(show, load, form):
    odd = "\"><img src=x onerror='document.title=1'>&amp;<script>`<i>`"
    source = f"def f(x, s):\n    if s == {odd!r}: print(x + 1)  # </pre></svg></style><u>\n    raise ValueError(s)\n"
    report = suture.explain(load(source, f"{odd}.py"))(vec(), odd)
    report.flow[:] = [dataclasses.replace(way, function=way.function._replace(function="<u>")) for way in report.flow]
    page = show(report.to_html() if form == "to_html" else '<meta charset="utf-8">' + report._repr_html_())
    assert page.texts(".terminal text")[0] == "<u>()"
    assert page.find("img, script, i, u, link, [src], [onerror], [href]:not([href^='#'])") == []
    assert page.run("return performance.getEntriesByType('resource').length") == 0
    assert page.texts(".line .text") == source.splitlines()
    assert page.texts(".listing h3")[0].endswith(f"{odd}.py")
    assert page.texts(".outcome") == [f"raised ValueError: {odd}"]


def test_in_a_notebook_reports_keep_to_themselves_and_follow_its_theme(show, report):
    own = '<h1 id="own" class="card tag">Title</h1>'
    style_of_own = "const s = getComputedStyle(own); return [s.fontSize, s.color, s.margin, s.padding, s.background]"
    head = f'<!DOCTYPE html><meta charset="utf-8"><body data-jp-theme-light="false">{own}'
    before = show(head).run(style_of_own)
    page = show(head + report._repr_html_() + report._repr_html_(), "light")
    assert page.run(style_of_own) == before
    assert all(luminance(background) < 0.5 for _, _, background in page.run(COLORS))
    page.find(".flow .break")[1].click()
    assert page.find(":target") == page.find("article.break")[1:]


def test_an_empty_report_says_so(show):
    assert show(suture.report().to_html()).texts("p.card")[0].startswith("Nothing was compiled")


def test_a_huge_report_is_cut_short(show, load):
    lines = ["    x = x + 1\n    print(x)\n"] * 60 + ["    x = (x + 1) * x - 2\n"] * 700 + ["    return x\n"]
    report = suture.explain(suture.compile(load("def f(x):\n" + "".join(lines)), backend="reference"))(vec())
    page = show(report.to_html())
    assert (len(page.find("article.region")), len(page.find(".flow rect"))) == (len(report.regions), 100)
    assert page.texts(".flow p")[0].endswith(" more")
    assert page.texts("article.region:last-child pre")[0].endswith(" more lines")
