"""A study that is set up with `init`, `invite` and `join`. Its services are threads of the test."""

import re

from arguendo.deploy.control import Control, OperatorConfig
from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.process import CoordinatorService
from arguendo_core.net.settings import load_config
from support.cli import invoke
from support.deployment import eventually, free_ports
from support.threads import Threads

SCHEMA = """
where = ["age >= 0"]
[columns]
age = { type = "number", range = [0, 100] }
class = { categories = ["ill", "well"] }
"""
PLAN = """
title = '''{title}'''
target = "class"
schema = "schema.toml"
{noise}
[[analysis]]
name = "main"
job = "formula"
formula = "age"
"""


def tokens_in(done):
    assert done.exit_code == 0, done.stderr
    return re.findall(r"arguendo1_\w+", done.stdout)


def write_table(path, first=20):
    """Sites that start at other ages disagree, so a debate has rows to send."""
    ages = range(first, first + 60)
    rows = (f"{a},Quetzal,{'ill' if a > first + 30 or a % 7 == 0 else 'well'}\n" for a in ages)
    path.write_text("age,ward,class\n" + "".join(rows))
    return path


class Joined(Threads):
    def __init__(self, folder):
        super().__init__(folder)
        self.lead, self.ca = folder / "lead", folder / "lead/ca"
        self.config = self.lead / "coordinator/config.toml"
        self.operator = ["--config", self.lead / "operator/config.toml"]
        port, self.door_port = free_ports(2)
        self.address, self.door = f"127.0.0.1:{port}", f"127.0.0.1:{self.door_port}"
        (folder / "schema.toml").write_text(SCHEMA)
        self.table = write_table(folder / "table.csv")
        self.init("--address", self.address, "--join-port", self.door_port)

    def init(self, *words):
        done = invoke("init", "--out", self.lead, "--schema", self.folder / "schema.toml", *words)
        assert done.exit_code == 0, done.stderr

    def start_coordinator(self):
        config = load_config(CoordinatorConfig, self.config, {})
        self.coordinator = self._serve(CoordinatorService(config))
        operator = load_config(OperatorConfig, self.operator[1], {})
        self.control = self.enter_context(Control(operator))
        self.sites()

    def invite(self, *words):
        return invoke("invite", *words, "--config", self.config)

    def token(self, site, *words):
        (token,) = tokens_in(self.invite(site, *words))
        return token

    def join(self, token, home, *words, table=None):
        places = ["--data", table or self.table, "--out", self.folder / home]
        return invoke("join", token, *places, *words)

    def add(self, site, *words, table=None, **settings):
        """Invite a site, have it join, and start its agent."""
        done = self.join(self.token(site), site, *words, table=table)
        assert done.exit_code == 0, done.stderr
        self.start_agent(site, **settings)

    def settings(self, site, **flags):
        return load_config(AgentConfig, self.folder / site / "config.toml", flags)

    def start_agent(self, site, connects=True, **flags):
        self.agents[site] = self._serve(AgentService(self.settings(site, **flags)))
        eventually(lambda: not connects or self.sites()[site].connected)

    def stop_agent(self, site):
        self.agents.pop(site).stop()
        eventually(lambda: not self.sites()[site].connected)

    def at(self, site, command, *words):
        return invoke(command, "--config", self.folder / site / "config.toml", *words)

    def plan(self, title, noise="exact = true"):
        path = self.folder / "plan.toml"
        path.write_text(PLAN.format(title=title, noise=noise))
        return path

    def propose(self, study, title, noise="exact = true"):
        plan = settle(read_plan(self.plan(title, noise)), sorted(self.agents), deployed=True)
        self.control.submit_study(study, plan)
