"""report.html in Chromium: its tables, filters, links, keys and print layout."""

from dataclasses import replace

import pytest
from sample_results import sample_without_baseline

from verbs_conform_reports import page
from verbs_conform_reports.capabilities import from_survey, tallied
from verbs_conform_reports.model import INTERPOSE_VARIABLE, Case, Outcome

ENTER, TAB = "\ue007", "\ue004"
MARKUP = "</script><img src=x onerror=document.title=1><!--'\"&amp;#%"


def results_of(device, **outcomes):
    """Each keyword is a case: its outcome, and then what it observed."""
    results = sample_without_baseline()
    cases = []
    for name, words in outcomes.items():
        outcome, *values = words.split()
        observed = {"errno": values[0]} if values else {}
        case = Case(f"verbs/{name}/a[rc]", f"It can {name}", "must", Outcome(outcome))
        cases.append(replace(case, observations=observed))
    results.runs = [replace(results.runs[0], device=device, rerun=[], cases=cases)]
    return results


RXE = results_of("rxe0", pd="pass EBUSY", cq="fail", mw="pass", qp="pass EINVAL")
SIW = results_of("siw0", pd="pass EBUSY", cq="pass", mw="unsupported", qp="pass ENOMEM")


class View:
    def __init__(self, browser, path):
        self.browser, self._path = browser, path

    def open(self, *all_results, fragment=""):
        self._path.write_bytes(page.render(*all_results))
        self.browser.get(self._path.as_uri() + fragment)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def areas(self):
        return [name.split("/")[1] for name in self.texts(".matrix button")]

    def press(self, keys):
        self.browser.switch_to.active_element.send_keys(keys)


@pytest.fixture
def view(browser, tmp_path):
    yield View(browser, tmp_path / "report.html")
    assert browser.get_log("browser") == []


def test_the_matrix_narrows_to_differences(view):
    view.open(RXE, SIW)
    assert view.texts(".matrix td")[:2] == ["fail", "pass"]
    assert view.areas() == ["cq", "mw", "pd", "qp"]
    view.find("[name=differences]").click()
    assert view.areas() == ["cq", "mw"]
    view.find("[name=judged]").click()
    view.browser.refresh()
    assert view.areas() == ["cq"]


def test_a_capability_that_failed_leads_to_its_cases(view):
    results = results_of("rxe0", pd="fail", cq="fail", mw="pass")
    [run] = results.runs
    for case in run.cases[1:]:
        case.capabilities = ["srq"]
    results.runs = [tallied(replace(run, capabilities=from_survey({"srq": True})))]
    view.open(results, SIW)
    assert view.texts("#capabilities a") == ["failed in 1 of 2 cases"]
    view.browser.get(view.find("#capabilities a").get_attribute("href"))
    view.browser.refresh()
    assert view.areas() == ["cq"]


def test_observations_show_where_devices_differ(view):
    view.open(RXE, SIW)
    assert view.texts("#observations td div") == ["EINVAL on rxe0:1", "ENOMEM on siw0:1"]
    view.find("[name=agreed]").click()
    assert "EBUSY on rxe0:1, siw0:1" in view.texts("#observations td div")


@pytest.mark.parametrize(
    ("fragment", "areas"),
    [("#area=verbs/mw", ["mw"]), ("#outcome=fail", ["cq"]), ("#level=should", [])],
)
def test_a_link_holds_the_filters(view, fragment, areas):
    view.open(RXE, SIW, fragment=fragment)
    assert view.areas() == areas


def test_the_keyboard_reaches_a_case_and_its_rerun_command(view):
    view.open(RXE)
    view.press("/")
    view.press("CAN einval")
    assert view.areas() == ["qp"]
    for key in [TAB] * 6 + [ENTER]:
        view.press(key)
    assert view.texts(".account dd")[-1] == "verbs-conform 'verbs/qp/a[rc]' --device rxe0:1"


def test_markup_stays_text_and_a_failure_links_to_its_case(view):
    results = results_of(MARKUP, cq="fail", pd="pass")
    run = results.runs[0]
    run.environment["variables"] = {INTERPOSE_VARIABLE: MARKUP}
    run.cases[0] = replace(run.cases[0], id=MARKUP, output=MARKUP, observations={MARKUP: MARKUP})
    view.open(results)
    view.browser.get(view.find("#failures dd a").get_attribute("href"))
    view.browser.refresh()
    assert view.texts(".matrix button") == view.texts("#observations code") == [MARKUP]
    assert MARKUP in view.texts(".account dd")
    assert view.texts("img") == []
    assert view.browser.title == "verbs-conform: FAILED (interposed)"
    assert "not the device's own results" in view.texts(".verdict")[0]


def test_long_tables_are_drawn_in_stretches_but_printed_whole(view):
    results = results_of("rxe0", **{f"area{n}": "fail EIO" for n in range(120)}, last="pass")
    view.open(results)
    assert view.texts(".count") == ["100 of 121 cases", "100 of 120 observations"]
    assert view.texts(".problem[open]") == []
    view.find("#cases .more").click()
    view.browser.execute_script("dispatchEvent(new Event('beforeprint'))")
    assert view.texts(".count") == ["121 cases", "120 observations"]
    assert len(view.texts(".problem[open]")) == 120
