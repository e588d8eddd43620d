"""A coordinator and agents as real processes on loopback, started as their users start them.

with Deployment(tmp_path, tap=True) as study:
    study.start({"north": north_csv, "south": south_csv})
    files = study.run(target="class", strategy="sealed")
    seen = study.traffic()
"""

import json
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from arguendo.deploy.control import Control, OperatorConfig
from arguendo_core.settings.spec import RunSpec
from support.cli import COMMAND
from support.tap import Relay, in_mailbox, on_uplink

# The policy of a site whose test gives none.
EXACT = {"allow_exact": True}
# The settings of a party whose test gives no [tls].
PLAINTEXT = {"insecure_plaintext": True}


def toml(values):
    """Inline tables will do, and JSON writes strings and numbers as TOML does."""

    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{k} = {value(v)}" for k, v in item.items()) + "}"
        if isinstance(item, list):
            return f"[{', '.join(map(value, item))}]"
        return json.dumps(str(item) if isinstance(item, Path) else item, ensure_ascii=False)

    return "".join(f"{name} = {value(item)}\n" for name, item in values.items())


def eventually(probe, seconds=90):
    """The first true result of `probe`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


class Deployment:
    """With `tap`, every link passes through a relay, in `uplinks` or `mailboxes` by site."""

    def __init__(self, folder, tap=False):
        self.folder, self.tap = folder, tap
        self.processes, self.uplinks, self.mailboxes = {}, {}, {}
        self.sites, self.address = [], None
        self._configs = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in self.processes:
            self.kill(name)
        for relay in [*self.uplinks.values(), *self.mailboxes.values()]:
            relay.close()

    def start(self, files, rows=False, **settings):
        """A coordinator and an agent for each file. With `rows`, agents listen and allow rows."""
        self.start_coordinator()
        if rows:
            settings = {"listen": "127.0.0.1:0", "policy": EXACT | {"allow_rows": True}} | settings
        for site, path in files.items():
            self.start_agent(site, path, **settings)
        self.await_sites()

    def start_coordinator(self, **settings):
        self._spawn("coordinator", {"listen": "127.0.0.1:0"} | settings)
        self.address = self.await_event("coordinator", "listening")["address"]
        self._configs["coordinator"]["listen"] = self.address  # a restart takes the same port

    def start_agent(self, site, path, **settings):
        config = {"name": site, "data": {"path": Path(path)}, "coordinator": self.address}
        config["policy"] = EXACT
        if self.tap:
            self.uplinks[site] = Relay(self.address)
            config["coordinator"] = self.uplinks[site].address
            if "listen" in settings:
                self.mailboxes[site] = Relay()
                config["advertise"] = self.mailboxes[site].address
        self.sites.append(site)
        self._spawn(site, config | settings)

    def await_sites(self):
        for site in self.sites:
            self.await_event(site, "connected")
            if site in self.mailboxes:
                self.mailboxes[site].target = self.await_event(site, "listening")["address"]

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def restart(self, name, **settings):
        """As after a crash: the same config and state, and a new log."""
        self.kill(name)
        self._spawn(name, self._configs[name] | settings)
        if name in self.mailboxes:
            self.mailboxes[name].target = self.await_event(name, "listening")["address"]

    def state(self, name):
        return self.folder / f"{name}-state"

    def events(self, name):
        lines = (self.folder / f"{name}.log").read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line[0] == "{" and line[-1] == "\n"]

    def await_event(self, name, event):
        def found():
            ended = self.processes[name].poll() is not None
            line = next((line for line in self.events(name) if line["event"] == event), None)
            assert line or not ended, (self.folder / f"{name}.log").read_text()
            return line

        return eventually(found)

    def control(self, **settings):
        return Control(OperatorConfig(coordinator=self.address, **PLAINTEXT | settings))

    def spec(self, **settings):
        return RunSpec(**{"target": "class", "sites": self.sites} | settings)

    def run(self, **settings):
        """A whole run, and its files by name."""
        with self.control() as control:
            return control.wait(control.submit(self.spec(**settings)))

    def traffic(self):
        """Every message that crossed a link, repeats included."""
        seen = [s for site, relay in self.uplinks.items() for s in on_uplink(relay, site)]
        return seen + [s for site, relay in self.mailboxes.items() for s in in_mailbox(relay, site)]

    def _spawn(self, name, config):
        self._configs[name] = {"state": self.state(name)} | PLAINTEXT | config
        path = self.folder / f"{name}.toml"
        path.write_text(toml(self._configs[name]))
        command = [*COMMAND, "coordinator" if name == "coordinator" else "agent", "--config", path]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log)
