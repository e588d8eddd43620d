"""What the console refuses, and what it says of a site that is unwell."""

import http.cookiejar
import json
import re
import sqlite3
import threading
import urllib.request
from contextlib import closing
from functools import partial
from html import unescape
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from waitress import wasyncore

from arguendo.console import Console, words
from arguendo_agent.disclosure.fields import NATURES
from arguendo_core.messages import Message
from support.deployment import eventually
from support.joined import Joined

PAGES = ("", "partners", "plans", "runs", "decisions", "ledger.json", "ledger.sqlite")


class Visitor:
    def __init__(self, link=None):
        self.jar = http.cookiejar.CookieJar()
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(self.jar)
        self._opener = urllib.request.build_opener(*handlers)
        if link:
            with self._opener.open(link) as answer:
                self.base, self.origin = answer.url, link.partition("/?")[0]
                self.form = re.search(r'name="form" value="(.*?)"', answer.read().decode())[1]

    def ask(self, url, fields=None, **headers):
        body = None if fields is None else urlencode(fields).encode()
        try:
            answer = self._opener.open(urllib.request.Request(url, body, headers))
        except HTTPError as error:
            answer = error
        with answer:
            self.headers = answer.headers
            return answer.status, answer.read().decode(errors="replace")

    def get(self, page=""):
        return unescape(self.ask(self.base + page)[1])

    def post(self, page, **fields):
        return unescape(
            self.ask(self.base + page, {"form": self.form} | fields, Origin=self.origin)[1]
        )


@pytest.fixture
def study(tmp_path):
    with Joined(tmp_path) as study:
        study.start_coordinator()
        for site in ("north", "south"):
            study.add(site)
        study.console = Console(tmp_path / "north/config.toml", "Grace")
        threading.Thread(target=study.console.serve, daemon=True).start()
        server = study.console._server
        study.callback(server.task_dispatcher.shutdown)
        study.callback(server.trigger.pull_trigger, partial(wasyncore.close_all, server._map))
        study.steward = Visitor(study.console.link)
        yield study


def ledger(study):
    return json.loads(study.at("north", "ledger", "--json").stdout)


def spend(study):
    study.propose("with-noise", "Age", "epsilon = 4")
    study.control.wait("with-noise")


def test_it_listens_on_loopback_alone(study):
    port = urlsplit(study.console.link).port
    own = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in own if address.port == port] == ["127.0.0.1"]


def test_nothing_opens_without_the_secret_and_no_refusal_tells_the_path(study):
    steward, stranger = study.steward, Visitor()
    urls = [steward.base + page for page in PAGES]
    urls += [steward.origin + rest for rest in ("/", "/?secret=", "/?secret=%ff", "/other")]
    urls += [study.console.link[:-1], steward.base.rstrip("/")]
    for url in urls:
        status, said = stranger.ask(url)
        assert (status, urlsplit(steward.base).path.strip("/") in said) == (403, False)
    assert stranger.ask(steward.base + "switch", {"paused": "yes", "form": steward.form})[0] == 403
    assert not list(stranger.jar)
    (cookie,) = steward.jar
    assert (cookie.path, cookie.has_nonstandard_attr("HttpOnly")) == (
        urlsplit(steward.base).path,
        True,
    )


@pytest.mark.parametrize("host", ["evil.example", "127.0.0.1.evil.example", "localhost.evil:80"])
def test_a_rebound_name_is_refused_even_with_the_secret(study, host):
    for url in (study.console.link, study.steward.base):
        status, said = study.steward.ask(url, Host=host)
        assert (status, "north" in said) == (400, False)


@pytest.mark.parametrize(
    "forged", ["no form", "another form", "no origin", "another site", "another port", "a link"]
)
def test_a_forged_request_decides_nothing(study, forged):
    steward = study.steward
    fields = {
        "paused": "yes",
        "form": {"no form": "", "another form": "é"}.get(forged, steward.form),
    }
    origins = {"another site": "https://evil.example", "another port": "http://127.0.0.1:1"}
    headers = {} if forged == "no origin" else {"Origin": origins.get(forged, steward.origin)}
    if forged == "a link":
        assert steward.ask(f"{steward.base}switch?{urlencode(fields)}")[0] == 405
    else:
        assert steward.ask(f"{steward.base}switch", fields, **headers)[0] == 403
    assert ledger(study)["pauses"] == []
    assert "frame-ancestors 'none'" in steward.headers["Content-Security-Policy"]
    assert "Grace</bdi> paused it" in steward.post("switch", paused="yes")


def test_a_list_that_has_changed_since_the_page_was_shown_is_not_accepted(study):
    steward = study.steward
    shown = re.search(r'name="fingerprint" value="(.*?)"', steward.get("partners"))[1]
    assert "tick the box" in steward.post("accept", fingerprint=shown, by="Grace")
    assert "tick the box" in steward.post("accept", fingerprint="", compared="yes", by="Grace")
    study.add("<b>invented")
    after = steward.post("accept", fingerprint=shown, compared="yes", by="Grace")
    assert "Nothing was recorded" in after
    assert "<b>invented" not in steward.ask(steward.base + "partners")[1]
    assert ledger(study)["acceptances"] == []


def test_a_partner_and_an_approval_are_withdrawn(study):
    steward = study.steward
    study.at("north", "partners", "--accept")
    assert "No partner is accepted" in steward.post("withdraw", site="south", by="Ada")
    study.propose("the-study", "Right \u202eto left")
    eventually(lambda: study.control.status("the-study").study.awaited)
    page = steward.get("plans/the-study")
    assert "\u202e" not in page
    mark, where = re.search(r'name="mark" value="(.*?)"', page)[1], "plans/the-study"
    for fields in ({"mark": "other"}, {"verdict": "yes"}, {"by": " "}, {"verdict": "withdrawn"}):
        answer = {"mark": mark, "verdict": "approved", "by": "Ada"} | fields
        assert "Nothing was recorded" in steward.post(where, **answer)
    for verdict in ("approved", "withdrawn"):
        steward.post(where, mark=mark, verdict=verdict, by="Ada")
    (plan,) = ledger(study)["plans"]
    assert [(d["verdict"], d["by"]) for d in plan["decisions"]] == [
        ("approved", "Ada"),
        ("withdrawn", "Ada"),
    ]


def test_a_bad_cell_is_placed_and_no_page_shows_a_value(study):
    spend(study)
    assert "every cell fits" in study.steward.get()
    study.table.write_text(study.table.read_text() + "Quetzal,x,ill\n70,x,Quetzal\n")
    assert "row 62, column 'age': not a number" in study.steward.get()
    run = ledger(study)["runs"][-1]["run"]
    for page in (*PAGES, f"run?id={run}"):
        status, said = study.steward.ask(study.steward.base + page)
        assert (status, "quetzal" in said.lower()) == (200, False)


@pytest.mark.parametrize("schema", ['where = ["age > 1"]', "columns.age.type = 'number'", ""])
def test_a_row_that_is_taken_for_the_header_is_not_shown(study, schema):
    (study.folder / "north/schema.toml").write_text(schema)
    rows = "".join(f"Ann,1961-03-0{n},{n}\n" for n in range(1, 9))
    study.table.write_text(f"Quetzal Smith,1961-03-04,Quetzal-HIV\nBo,1970-01-01,x\n{rows}")
    page = study.steward.get()
    assert ("none of the study's columns" if schema else "row 2, column 3: not a number") in page
    assert "quetzal" not in page.lower()


def test_the_policy_that_is_shown_is_the_running_agents(study):
    path, stale = study.folder / "north/config.toml", "not the one in its config"
    assert stale not in study.steward.get()
    path.write_text(path.read_text().replace("allow_rows = false", "allow_rows = true"))
    page = study.steward.get()
    assert (stale in page, "No row may leave" in page) == (True, True)
    assert "holds until it is restarted" in study.at("north", "preflight").stdout
    path.write_text("not TOML")
    assert "Site north is paused" in study.steward.post("switch", paused="yes")


def test_the_command_answers_the_plans_that_the_page_shows_as_waiting(study):
    study.propose("the-study", "Age")
    eventually(lambda: study.control.status("the-study").study.awaited == ["north", "south"])
    path = study.folder / "north/config.toml"
    path.write_text(path.read_text().replace("allow_exact = false", "allow_exact = true"))
    assert "1 waiting" in study.steward.get()
    done = study.at("north", "approve", "the-study", "--yes", "--by", "Ada")
    assert done.exit_code == 0, done.stderr
    eventually(lambda: study.control.status("the-study").study.awaited == ["south"])


def test_a_changed_key_stands_out_and_each_decision_says_what_it_changed(study):
    study.add("east")
    study.at("north", "partners", "--accept")
    study.at("north", "partners", "--withdraw", "east")
    assert study.join(study.token("south", "--replace"), "south").exit_code == 0
    eventually(lambda: "The key of south has changed" in study.steward.get())
    assert "You accepted east before" in study.steward.get("partners")
    study.at("north", "partners", "--accept")
    made = re.findall(r'scope="row"><bdi>(.*?)</bdi>', study.steward.get("decisions"))
    assert made == [
        "Accepted east. Accepted a new key of south",
        "Withdrew east",
        "Accepted east and south",
    ]


def test_it_says_why_the_site_is_not_connected(study):
    study.stop_agent("north")
    eventually(lambda: "agent is not running" in study.steward.get())
    study.start_agent("north")
    assert "Connected" in study.steward.get()
    study.coordinator.stop()
    eventually(lambda: f"Cannot reach the coordinator at {study.address}" in study.steward.get())
    assert "is paused" in study.steward.post("switch", paused="yes")


def test_a_ledger_that_is_changed_under_it_is_no_longer_shown_or_saved(study):
    spend(study)
    assert "The ledger is verified" in study.steward.get("runs")
    with closing(sqlite3.connect(study.folder / "north/state/ledger.sqlite")) as db, db:
        db.execute("DROP TRIGGER no_update_entries")
        db.execute("UPDATE entries SET rho = 0")
    for page in PAGES:
        assert "was changed or removed" in study.steward.get(page)


def test_every_kind_of_message_that_can_leave_has_words():
    sent = {name.partition(".")[0] for name in NATURES} & {
        kind.__name__ for kind in Message.__subclasses__()
    }
    assert sent - set(words.MESSAGES) == {"Usage"}  # which no ledger holds
