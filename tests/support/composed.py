"""A study under Compose, started and inspected as its users do."""

import json
import subprocess
import time
from functools import cache

from support.deployment import eventually
from support.images import call, succeeds

CONFIG = "/etc/arguendo/config.toml"
_DOCKER_DNS = "0B00007F"  # 127.0.0.11, the engine's resolver, as /proc/net writes it
_LISTEN = "0A"


@cache
def compose_command():
    return next(
        (c for c in (["docker", "compose"], ["docker-compose"]) if succeeds(*c, "version")), None
    )


def log_of(container):
    return subprocess.run(["docker", "logs", container], capture_output=True, text=True).stderr


def events(container, event):
    parsed = (json.loads(line) for line in log_of(container).splitlines() if line.startswith("{"))
    return [line for line in parsed if line["event"] == event]


def await_event(container, event, since="", **fields):
    def found():
        lines = events(container, event)
        lines = [e for e in lines if e["time"] >= since and fields.items() <= e.items()]
        return lines or time.sleep(0.2)  # each look starts Docker's client

    return eventually(found, seconds=180)[-1]


class Composed:
    """`project` is the folder of the Compose file and its .env."""

    def __init__(self, project, environment):
        self.project, self.environment = project, environment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self.project / ".env").exists():
            self.compose("down", "--volumes", "--remove-orphans", "--timeout", "1")

    def compose(self, *arguments):
        return call(*compose_command(), *arguments, cwd=self.project, env=self.environment)

    def containers(self):
        """Each service's container, running or not."""
        settings = dict(s.split("=") for s in (self.project / ".env").read_text().split())
        label = "com.docker.compose"
        listing = call(
            *("docker", "ps", "--all", "--format", f'{{{{.Label "{label}.service"}}}} {{{{.ID}}}}'),
            *("--filter", f"label={label}.project={settings['COMPOSE_PROJECT_NAME']}"),
        )
        return dict(line.split() for line in listing.splitlines())

    def docker(self, verb, service, *arguments):
        return call("docker", verb, self.containers()[service], *arguments)

    def inspect(self, service):
        return json.loads(self.docker("inspect", service))[0]

    def operator(self, *arguments, volume=()):
        return self.compose("run", "--rm", "-T", *volume, "operator", *arguments)

    def fetch(self, run, out):
        out.mkdir()
        self.operator("fetch", run, "--out", "/result", volume=["--volume", f"{out}:/result"])

    def events(self, service, event):
        return events(self.containers()[service], event)

    def await_event(self, service, event, **fields):
        return await_event(self.containers()[service], event, **fields)

    def ledger(self, service, *run):
        arguments = ["arguendo", "ledger", *run, "--json", "--config", CONFIG]
        return json.loads(self.docker("exec", service, *arguments))

    def ports(self, service):
        """The TCP and UDP ports on which anything in the container listens."""
        tables = self.docker("exec", service, "sh", "-c", "grep -H : /proc/net/[tu][cd]p*")
        ports = set()
        for line in tables.splitlines():
            table, _, rest = line.partition(":")
            _, local, _, state, *_ = rest.split()
            host, port = local.split(":")
            if host != _DOCKER_DNS and (state == _LISTEN or "udp" in table):
                ports.add(int(port, 16))
        return ports


def assert_ledger_matches(record, metrics, site):
    """`record` is one run of `arguendo ledger --json`."""
    for figure in ("rows_shared", "rows_exposed", "rules_sent", "bytes_sent"):
        assert record[figure] == metrics["sites"][site][figure], (site, figure)
    for recipient, sent in record["recipients"].items():
        links = [k for k in metrics["links"] if (k["sender"], k["recipient"]) == (site, recipient)]
        assert sent["bytes_sent"] == sum(link["bytes"] for link in links)
        assert sent["messages"] == sum(link["messages"] for link in links)
