"""The report in the system's Chromium, which playwright drives."""

import json

import pytest

import arguendo
from arguendo.report import render, study
from support import reports
from support.browser import browser  # noqa: F401

DESKTOP, PHONE = 1280, 360
RUNS = {
    "sealed": lambda: reports.ordinary("sealed"),
    "radi": lambda: reports.ordinary("radi"),
    "individual": lambda: reports.ordinary("individual", 0),
    "hostile": reports.hostile,
    "hostile sealed": lambda: reports.hostile("sealed"),
    "crowded": reports.crowded,
    "no rules": reports.without_rules,
}


@pytest.fixture
def visit(browser, tmp_path):  # noqa: F811
    """Opens a run's report. The test fails if the page asks for anything or logs an error."""
    file, requests, errors, pages = tmp_path / "report.html", set(), [], []

    def open_report(files, width=DESKTOP, **options):
        file.write_bytes(study.render(files) if "study.json" in files else render(files))
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        page.on("request", lambda request: requests.add(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert requests == {file.as_uri()}
    assert errors == []


def column(page, table, heading):
    headings = page.locator(f"#{table} thead th").all_text_contents()
    cells = page.locator(f"#{table} tbody tr > :nth-child({headings.index(heading) + 1})")
    return [cell.strip() for cell in cells.all_text_contents()]


def numbers(page, table, heading):
    cells = column(page, table, heading)
    return [float(c.replace(",", "").replace("−", "-").strip("%")) for c in cells if c != "–"]


def sort_by(page, table, heading):
    page.locator(f"#{table}").get_by_role("button", name=heading, exact=True).click()


@pytest.mark.parametrize("name", RUNS)
def test_the_page_never_scrolls_sideways(visit, name):
    page = visit(RUNS[name]())
    for width in (DESKTOP, 768, PHONE):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("files", [reports.scorecard, RUNS["radi"]], ids=["weighted", "radi"])
def test_a_phone_shows_each_rule_whole(visit, files):
    page = visit(files(), PHONE)
    assert page.locator("#rule-table .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_first_screen_says_what_was_learned_and_what_it_cost(visit, width):
    cards = visit(reports.ordinary("radi"), width).locator(".cards").bounding_box()
    assert cards["y"] + cards["height"] < 800


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("heading", ["Support", "Precision", "Weight"])
def test_a_heading_sorts_the_rules_one_way_and_then_the_other(visit, width, heading):
    page = visit(reports.scorecard(), width)
    before = numbers(page, "rule-table", heading)
    assert len(set(before)) > 1
    sort_by(page, "rule-table", heading)
    assert numbers(page, "rule-table", heading) == sorted(before, reverse=True)
    sort_by(page, "rule-table", heading)
    assert numbers(page, "rule-table", heading) == sorted(before)
    assert page.locator("#rule-table [aria-sort=ascending]").all_text_contents() == [heading]


def test_the_keyboard_sorts(visit):
    page = visit(reports.ordinary("radi"))
    page.locator("#site-table").get_by_role("button", name="Site", exact=True).press("Enter")
    assert column(page, "site-table", "Site") == ["south", "north", "east"]


def test_a_site_without_a_score_sorts_last_either_way(visit):
    page = visit(reports.crowded())
    for _ in range(2):
        sort_by(page, "score-table", "Joint model")
        assert column(page, "score-table", "Site")[-1] == "Tiny"


@pytest.mark.slow
def test_11000_rules_are_sorted_and_searched_as_a_whole_but_shown_a_page_at_a_time(visit):
    page = visit(reports.many_rules())
    table = page.locator("#rule-table")
    assert table.get_by_role("status").inner_text() == "Showing 20 of 11,000 rules."
    sort_by(page, "rule-table", "Support")
    assert numbers(page, "rule-table", "Support") == list(range(11_000, 10_980, -1))
    table.get_by_role("button", name="Show more").click()
    assert numbers(page, "rule-table", "No.") == list(range(11_000, 10_920, -1))
    table.get_by_label("Search the rules").fill("AGE is over 73.21 ")
    assert numbers(page, "rule-table", "No.") == [7321]
    table.get_by_label("Search the rules").fill("small group")
    assert numbers(page, "rule-table", "No.") == [4, 3, 2, 1]
    assert table.get_by_role("button", name="Show more").is_hidden()


def test_without_scripts_every_rule_is_there(visit):
    files = reports.ordinary("radi")
    rules = json.loads(files["metrics.json"])["rules"]
    assert rules > 40
    page = visit(files, java_script_enabled=False)
    assert page.locator("#rule-table tbody tr:visible").count() == rules


@pytest.mark.parametrize("strategy", ["radi", "sealed"])
def test_hostile_text_stays_text(visit, strategy):
    page = visit(reports.hostile(strategy))
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    sort_by(page, *{"radi": ("rule-table", "If"), "sealed": ("term-table", "Term")}[strategy])
    shown = page.locator("body").inner_text()
    names = dict(reports.HOSTILE)
    # A rule on a column of two values need name only one.
    assert any([names.pop("value") in shown, names.pop("other value") in shown])
    assert [text for text in (*names.values(), "<u>empty</u>") if text not in shown] == []
    assert reports.HOSTILE["target"] in page.title()
    assert page.evaluate("window.pwned") is None
    assert page.locator("script").count() == 1
    assert page.locator("img:not([src^='data:image/svg+xml'])").count() == 0  # but for the plots
    assert page.locator("u, [onload], [onclick], [onerror], [onmouseover]").count() == 0


def test_32_sites_and_19_classes_fit_a_desktop_and_a_sheet_of_paper(visit):
    page = visit(reports.crowded())
    assert page.locator("#row-matrix tbody td").count() == 32 * 32
    assert page.locator("#confusion tbody td").count() == 19 * 19
    for media, width in (("screen", DESKTOP), ("print", 688)):  # A4 within its margins
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        edges = page.locator("table").evaluate_all(
            "all => all.map(t => t.getBoundingClientRect().right)"
        )
        assert max(edges) <= width


def test_printing_gives_more_rules_than_the_screen_and_then_restores_it(visit):
    files = reports.ordinary("radi")
    page = visit(files)
    page.evaluate(
        """addEventListener("beforeprint", () => {
            window.printed = document.querySelectorAll("#rule-table tbody tr").length
        })"""
    )
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("printed") == min(json.loads(files["metrics.json"])["rules"], 100)
    assert page.locator("#rule-table tbody tr").count() == 20


def test_table_1_under_noise_fits_a_desktop_with_all_its_margins(visit, tmp_path):
    table = reports.patients(3000, 0).assign(dose=lambda rows: rows.weight / 7000)
    arguendo.describe([table], "outcome", epsilon=4).save(tmp_path / "study")
    page = visit({file.name: file.read_bytes() for file in (tmp_path / "study").glob("*.json")})
    box = page.locator("#by-outcome-table .scroll")
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_study_fits_a_phone_and_a_sheet_and_its_flow_keeps_words_in_their_boxes(visit):
    page = visit(reports.hostile_study(), PHONE)
    assert page.evaluate("window.pwned") is None
    assert page.locator("h1").text_content() == reports.HOSTILE["target"]
    assert reports.HOSTILE["value"] in page.locator("#flow desc").text_content()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    spilt = """() => {
      let box;
      return [...document.querySelectorAll("#flow :is(rect, text)")].filter((part) => {
        const own = part.getBoundingClientRect();
        if (part.tagName === "rect") box = own;
        return own.right > box.right || own.bottom > box.bottom;
      }).map((part) => part.textContent);
    }"""
    assert page.evaluate(spilt) == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1016})  # A4, within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
