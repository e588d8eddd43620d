"""A coordinator and agents as threads of the test, on real links. They start in an instant."""

import threading
from contextlib import ExitStack

from arguendo.deploy.control import Control, OperatorConfig
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.process import CoordinatorService
from arguendo_core.settings.spec import RunSpec
from support.deployment import EXACT, PLAINTEXT, eventually, toml


class Threads(ExitStack):
    """With an `authority`, every party is enrolled there and every link has TLS."""

    def __init__(self, folder, authority=None):
        super().__init__()
        self.folder, self.authority, self.agents = folder, authority, {}

    def start_coordinator(self, **settings):
        config = {"state": self.folder / "coordinator-state", "listen": "127.0.0.1:0"}
        config, link = config | PLAINTEXT, dict(PLAINTEXT)
        if authority := self.authority:
            link["tls"] = authority.enrol("operator", "ada")
            config["roster"] = authority.roster
            config["tls"] = settings.get("tls") or authority.enrol("coordinator")
        self.coordinator = self._serve(CoordinatorService(CoordinatorConfig(**config | settings)))
        self.address = link["coordinator"] = self.coordinator.address
        self.operator = ["--config", self.folder / "operator.toml"]
        self.operator[1].write_text(toml(link))
        self.control = self.enter_context(Control(OperatorConfig(**link)))
        self.sites()

    def start_agent(self, site, path, **settings):
        state = self.folder / f"{site}-state"
        config = {"name": site, "data": {"path": path}, "state": state, "coordinator": self.address}
        config |= PLAINTEXT | {"policy": EXACT}
        if self.authority:
            config["tls"] = settings.get("tls") or self.authority.enrol("site", site)
        self.agents[site] = self._serve(AgentService(AgentConfig(**config | settings)))
        eventually(lambda: site in self.sites() and self.sites()[site].connected)

    def sites(self):
        return {site.name: site for site in self.control.sites()}

    def run(self, **settings):
        spec = RunSpec(**{"target": "class", "sites": tuple(self.agents)} | settings)
        return self.control.wait(self.control.submit(spec))

    def _serve(self, service):
        thread = threading.Thread(target=service.serve, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(service.stop)
        return service
