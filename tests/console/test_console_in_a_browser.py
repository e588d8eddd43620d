"""A steward's day in Chromium, by keyboard alone."""

import json
import re
from contextlib import closing

import pytest

from arguendo.deploy import partners
from arguendo_agent.disclosure.ledger import Entry, Ledger
from arguendo_core.errors import InputError
from arguendo_core.messages.session import PAUSED
from support.browser import browser  # noqa: F401
from support.cli import invoke
from support.console import Keyboard, console
from support.deployment import eventually
from support.joined import Joined

SCRIPT = '"><script>document.title="taken"</script><img src=x onerror=alert(1)>'


@pytest.fixture
def study(tmp_path):
    with Joined(tmp_path) as study:
        study.start_coordinator()
        study.add("north", "--require-approval")
        for site in ("south", "east"):
            study.add(site, "--allow-exact")
        yield study


@pytest.fixture
def page(study, browser):  # noqa: F811
    with (
        console("--config", study.folder / "north/config.toml") as link,
        browser.new_page() as page,
    ):
        asked, complaints = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.goto(link)
        yield page
        assert complaints == []
        assert all(url.startswith(link.partition("?")[0]) for url in asked)


def propose(study, name, *how):
    study.propose(name, *how)
    eventually(lambda: study.control.status(name).study.awaited)


def left(page):
    return float(re.search(r"([\d.]+)% is left", page.inner_text("main"))[1])


def test_a_steward_accepts_partners_answers_plans_sees_the_budget_fall_and_pauses(study, page):
    keys = Keyboard(page)
    assert "Connected" in page.inner_text("main")
    assert "room for 4 more runs" in page.inner_text("main")
    assert ("secret" in page.url, left(page)) == (False, 100)

    keys.use("2 partners are not accepted")
    digits = re.search(r"Fingerprint: (.*)", study.at("south", "partners").stdout)[1]
    assert digits.split("-") == re.findall(r"\b\d{5}\b", page.inner_text(".fingerprint"))
    keys.tick("I know every site")
    keys.fill("Your name", "Grace Okafor")
    assert "2 partners are accepted (east and south)" in keys.use("Accept 2 partners")

    propose(study, "with-noise", "Age and illness", "epsilon = 4")
    propose(study, "with-script", SCRIPT)
    keys.use("Plans")
    shown = keys.use("<script>")
    assert SCRIPT in page.inner_text("h1")
    assert (page.locator("script, img").count(), page.title() == "taken") == (0, False)
    assert "As exact sums" in shown
    keys.reach("Approve it")
    keys.press("ArrowDown")
    assert "is declined" in keys.use("Record the answer")
    with pytest.raises(InputError, match="declined"):
        study.control.wait("with-script")

    keys.use("Plans")
    assert "ε = 4" in keys.use("Age and illness")
    keys.tick("Approve it")
    assert "is approved" in keys.use("Record the answer")
    assert "main/model.json" in study.control.wait("with-noise")
    assert "room for 3 more runs or plans" in keys.use("Overview")
    assert 75 < left(page) < 80  # the budget has room for four such runs, and not for five

    assert "The ledger is verified" in keys.use("What has left")
    with page.expect_download() as saved:
        keys.reach("the ledger itself")
        keys.press("Enter")
    saved.value.save_as(study.folder / "audit" / saved.value.suggested_filename)
    audited = json.loads(invoke("ledger", "--state", study.folder / "audit", "--json").stdout)
    assert audited["budget"]["epsilon_spent"] == pytest.approx(4, rel=1e-5)
    assert "Sums with noise, masked among the partners" in keys.use("Analysis main of")

    assert "Grace Okafor paused it" in keys.use("Pause this site")
    eventually(lambda: study.sites()["north"].warning == PAUSED)
    assert "takes part again" in keys.use("Resume")
    eventually(lambda: study.sites()["north"].connected)
    keys.use("Decisions")
    decided = [row.split("\t")[1:] for row in page.locator("tbody tr").all_inner_texts()]
    assert [(who, what.split()[0]) for who, what in decided] == [
        ("Grace Okafor", verb) for verb in ("Resumed", "Paused", "Approved", "Declined", "Accepted")
    ]


def test_with_60_partners_and_500_runs_each_can_be_reached(study, page):
    config, keys = study.settings("north"), Keyboard(page)
    many = {f"{'Hôpital universitaire ' * (n % 3)}{n}": f"{n:064x}" for n in range(58)}
    study.coordinator._runs._agents.keys.update(many)
    study.invite(*many)
    with closing(Ledger(config.state, config.keys)) as ledger:
        entries = (
            Entry(f"run-{n}", 0, "coordinator", "Sums", "0" * 64, n, 0, [], [], "", "masked, exact")
            for n in range(500)
        )
        ledger.append(list(entries), "", None)
    page.set_viewport_size({"width": 400, "height": 700})
    keys.use("Partners")
    keys.tick("I know every site")
    keys.use("Accept 60 partners")
    assert len(partners.accepted(config)) == page.locator("tbody tr").count() == 61
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    keys.use("What has left")
    sizes = []
    for number in range(10):
        sizes += page.locator("td.number").all_inner_texts()
        assert number == 9 or keys.use("Next")
    assert sizes == [str(n) for n in reversed(range(500))]
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
