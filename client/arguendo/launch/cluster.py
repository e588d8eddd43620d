"""A coordinator and its agents as child processes on loopback, for the length of one command."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from arguendo.deploy.control import Control, OperatorConfig
from arguendo.launch.child import PARTNERS
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_core.data.study import Source
from arguendo_core.errors import InputError, RunError
from arguendo_core.formats.metrics import Progress
from arguendo_core.net import credentials, pki
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import DEFAULT_DOMAIN, Tls
from arguendo_core.settings.spec import RunSpec

log = logging.getLogger("arguendo.reading")

_ANY_PORT = "127.0.0.1:0"
_OPERATOR = Identity("operator", "launcher")
_START_SECONDS = 60  # and two more for each site
_SITE_TIMEOUT_SECONDS = 10
_CERTIFICATE_DAYS = 30


class Cluster:
    """Every link has mutual TLS, from a CA whose key is never written down.

    The other keys lie in a folder that only this user can enter, so another user of the machine
    can neither start a run nor pose as a peer.
    """

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        self._children: dict[Identity, subprocess.Popen[bytes]] = {}
        self._ca_key = pki.new_key()
        self._ca = pki.new_authority(self._ca_key, "arguendo run", _CERTIFICATE_DAYS)
        (folder / "ca.pem").write_bytes(self._ca)

    def start(self, sources: Mapping[str, Source], policy: Policy, listen: bool) -> Control:
        roster = self._folder / "roster.toml"
        names = json.dumps(list(sources), ensure_ascii=False)
        roster.write_text(f'sites = {names}\noperators = ["{_OPERATOR.name}"]\n', encoding="utf-8")
        coordinator = CoordinatorConfig(
            state=self._home(THE_COORDINATOR),
            listen=_ANY_PORT,
            tls=self._enrol(THE_COORDINATOR),
            roster=roster,
            site_timeout_seconds=_SITE_TIMEOUT_SECONDS,
        )
        self._spawn(THE_COORDINATOR, coordinator)
        address = self._await(THE_COORDINATOR, "listening", _START_SECONDS)["address"]
        sites = {Identity("site", name): source for name, source in sources.items()}
        tls = {site: self._enrol(site) for site in sites}
        keys = {site.name: credentials.own_key(files) for site, files in tls.items()}
        for site, source in sites.items():
            (self._home(site) / PARTNERS).write_text(json.dumps(keys))
            config = AgentConfig(
                name=site.name,
                data=source,
                state=self._home(site),
                coordinator=address,
                listen=_ANY_PORT if listen else None,
                tls=tls[site],
                policy=policy,
            )
            self._spawn(site, config)
        for site in sites:
            self._await(site, "connected", _START_SECONDS + 2 * len(sites))
        operator = OperatorConfig(coordinator=address, tls=self._enrol(_OPERATOR))
        return self._stack.enter_context(Control(operator))

    def check(self) -> None:
        for who, child in self._children.items():
            if (status := child.poll()) is not None:
                how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
                # Its log goes with the folder. A line that is no event is what Python said last.
                *_, last = "", *(self._home(who) / "log").read_text(errors="replace").splitlines()
                said = f" It said: {last}" if status > 0 and last[:1] not in "{" else ""
                raise RunError(f"the process of {who} {how}, so the run cannot finish.{said}")

    def events(self, who: Identity) -> list[dict[str, Any]]:
        lines = (self._home(who) / "log").read_bytes().splitlines(keepends=True)
        return [json.loads(s) for s in lines if s.startswith(b'{"time"') and s.endswith(b"\n")]

    def _home(self, who: Identity) -> Path:
        home = self._folder / who.dns_name(DEFAULT_DOMAIN)
        home.mkdir(exist_ok=True)
        return home

    def _enrol(self, who: Identity) -> Tls:
        home, key = self._home(who), pki.new_key()
        request = pki.new_request(key, who, DEFAULT_DOMAIN)
        cert = pki.issue(request, who, DEFAULT_DOMAIN, self._ca, self._ca_key, _CERTIFICATE_DAYS)
        (home / "key.pem").write_bytes(key)
        (home / "cert.pem").write_bytes(cert)
        return Tls(ca=self._folder / "ca.pem", cert=home / "cert.pem", key=home / "key.pem")

    def _spawn(self, who: Identity, config: BaseModel) -> None:
        path = self._home(who) / "config.json"
        # Not pydantic's JSON, which cannot hold a file name that is not UTF-8.
        path.write_text(json.dumps(config.model_dump(), default=str), encoding="utf-8")
        role = "agent" if who.role == "site" else "coordinator"
        # Many processes share this machine's cores, so none should start a thread for each.
        defaults = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GRPC_VERBOSITY": "NONE"}
        with (self._home(who) / "log").open("wb") as output:
            child = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "arguendo.launch.child",
                    role,
                    who.name or role,
                    str(path),
                ],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=defaults | dict(os.environ),
                start_new_session=True,  # Ctrl-C reaches the launcher alone
            )
        self._children[who] = self._stack.enter_context(child)
        self._stack.callback(child.kill)  # it holds nothing worth saving, and may be frozen

    def _await(self, who: Identity, event: str, seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for line in self.events(who):
                if line["event"] == event:
                    return line
            self.check()
            time.sleep(0.02)
        raise RunError(f"the process of {who} did not start within {seconds:g} s.")


@contextmanager
def local_cluster() -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="arguendo-"))
        yield Cluster(Path(folder), stack)


@contextmanager
def on_processes(
    sources: Mapping[str, Source], policy: Policy, listen: bool = False
) -> Iterator[Callable[[RunSpec, Callable[[Progress], None]], dict[str, bytes]]]:
    """Gives a function that carries out a run, and may be called for several."""
    with local_cluster() as cluster:
        control = cluster.start(sources, policy, listen)

        def site_events() -> list[dict[str, Any]]:
            # These stay in a site's own log. Here every site is the user's.
            return [line for site in sources for line in cluster.events(Identity("site", site))]

        def run(spec: RunSpec, on_progress: Callable[[Progress], None]) -> dict[str, bytes]:
            try:
                files = control.wait(control.submit(spec), on_progress, cluster.check)
            except InputError:
                for line in site_events():
                    if line["event"] == "data refused":
                        raise InputError(line["detail"]) from None
                raise
            for line in site_events():
                if line["logger"] == log.name:
                    log.warning("%s", line["event"])
            return files

        yield run
