"""From nothing to a report under Compose, by the commands that each step prints."""

import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from arguendo.launch.demo import TARGET
from support.browser import browser  # noqa: F401
from support.cli import COMMAND
from support.composed import Composed, compose_command
from support.console import Keyboard, console
from support.deployment import eventually, free_ports
from support.images import call

pytestmark = pytest.mark.containers

PLAN = f"""
title = "The demo's diagnosis"
target = "{TARGET}"
exact = true
[[analysis]]
name = "main"
job = "learn"
"""


class Host:
    """One party's folder, and all that is typed there."""

    def __init__(self, folder, environment):
        self.folder, self.environment, self.typed = folder, environment, []
        folder.mkdir()

    def command(self, line):
        self.typed.append(line)
        program, *words = shlex.split(line)
        return [*COMMAND, *words] if program == "arguendo" else [*compose_command(), *words[1:]]

    def type(self, line):
        return call(*self.command(line), cwd=self.folder, env=self.environment)


def advised(printed, start):
    return re.search(f"^  ({start}.*)", printed, re.M)[1]


def test_the_lead_types_four_commands_and_each_site_three(
    demo_tables,
    sealed_by_run,
    environment,
    browser,  # noqa: F811
    tmp_path,
):
    lead = Host(tmp_path / "lead", environment)
    sites = {table: Host(tmp_path / table.stem, environment) for table in demo_tables}
    (lead.folder / "plan.toml").write_text(PLAN)
    port, door = free_ports(2)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        hub = stack.enter_context(Composed(lead.folder / "arguendo-lead", environment))
        advice = lead.type(f"arguendo init --address 127.0.0.1:{port} --join-port {door}")
        lead.type(advised(advice, "docker compose"))
        invited = lead.type(f"arguendo invite {' '.join(table.stem for table in sites)}")
        messages = dict(zip(sites, invited.split("To site ")[1:], strict=True))
        hub.await_event("coordinator", "door open")

        def join(table):
            site = sites[table]
            shutil.copy(table, site.folder)
            own = stack.enter_context(Composed(site.folder / "arguendo-site", environment))
            told = site.type(advised(messages[table], "arguendo join").replace("TABLE", table.name))
            site.type(advised(told, "docker compose"))
            own.await_event("site", "connected")
            assert (
                own.inspect("site")["Config"]["User"]
                == f"{os.geteuid() or 10001}:{os.getegid() or 10001}"
            )
            return site.command(advised(told, "arguendo console"))[len(COMMAND) + 1 :]

        consoles = dict(zip(sites.values(), pool.map(join, sites), strict=True))
        submit = lead.command(advised(advice, "arguendo study").replace("PLAN", "plan.toml"))
        running = stack.enter_context(subprocess.Popen(submit, cwd=lead.folder))
        stack.callback(running.kill)
        for site, words in consoles.items():
            with console(*words, cwd=site.folder) as link, browser.new_page() as page:
                keys = Keyboard(page)
                eventually(lambda: page.goto(link) and "1 waiting" in page.inner_text("nav"))
                assert "Connected" in page.inner_text("main")
                keys.use("Partners")
                keys.tick("I know every site")
                keys.use("Accept 2 partners")
                keys.use("Plans")
                keys.use("diagnosis")
                keys.tick("Approve it")
                keys.use("Record the answer")
        assert running.wait(300) == 0
        assert hub.operator("sites").count("connected") == 3

    assert [len(host.typed) for host in (lead, *sites.values())] == [4, 3, 3, 3]
    assert "approved beforehand at every site" in (lead.folder / "study/report.html").read_text()
    model = (lead.folder / "study/main/model.json").read_bytes()
    assert model == (sealed_by_run / "model.json").read_bytes()
