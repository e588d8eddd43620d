"""The coordinator's Prometheus metrics. Each scrape reads them off the runs and the connections."""

import logging
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from arguendo_coordinator.service.connections import Connections
from arguendo_coordinator.service.roster import RosterFile
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Run, State, Store, StoreError, UnreadableRun
from arguendo_core.errors import InputError
from arguendo_core.formats.metrics import Metrics
from arguendo_core.net.renewal import OwnCertificate
from arguendo_core.net.settings import split_address

log = logging.getLogger("arguendo.coordinator")

_SITE_TOTALS = {
    "rows_shared": "Rows that left the site",
    "rows_exposed": "Rows under a rule or figure that covered less than a group",
    "rules_sent": "Rules that the site sent",
    "bytes_sent": "Bytes that the site sent",
}


class Monitor(Collector):
    """Serves the metrics over HTTP until it is closed. The totals outlast a restart."""

    def __init__(
        self,
        address: str,
        roster: RosterFile,
        agents: Connections,
        runs: Runs,
        store: Store,
        own: OwnCertificate | None = None,
    ) -> None:
        self._own = own
        self._roster, self._agents, self._runs, self._store = roster, agents, runs, store
        self._counted: set[str] = set()
        self._totals = {name: Counter[str]() for name in _SITE_TOTALS}
        self._seconds = 0.0
        self._lock = threading.Lock()
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        host, port = split_address(address)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InputError(
                f"cannot serve metrics on {address}: {error.strerror}. Change metrics_listen."
            ) from error
        bound = f"{address.rpartition(':')[0]}:{self._server.server_port}"
        log.info("serving metrics", extra={"address": bound})

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Metric]:
        roster = self._roster.current()
        with self._agents.changed:
            connected = set(self._agents.connections)
            sites = roster.sites if roster else self._agents.known()
        presence = {site: site in connected for site in sites}
        yield _gauge("site_connected", "1 while the site's agent is connected.", "site", presence)
        yield from self._expiries(sites)

        writable = not self._runs.trouble()
        yield GaugeMetricFamily(
            "arguendo_store_writable", "0 while no run can be stored.", writable
        )
        try:
            records = list(filter(None, map(self._runs.find, self._runs.ids())))
        except StoreError as error:
            log.error("store fault", extra={"detail": str(error)})
            return
        runs = [run for run in records if isinstance(run, Run)]
        states = {state: sum(run.state == state for run in runs) for state in get_args(State)}
        states["unreadable"] = sum(isinstance(record, UnreadableRun) for record in records)
        yield _gauge("runs", "Runs in each state.", "state", states)
        running = [run for run in runs if run.state == "running"]
        rounds = {run.id: run.progress.round for run in running}
        yield _gauge("run_round", "The last round of a run in progress.", "run", rounds)
        replays = sum(max(run.attempt - 1, 0) for run in runs)
        yield CounterMetricFamily("arguendo_replays", "Replays of a run after a fault.", replays)

        with self._lock:
            for run in runs:
                if run.state == "done" and run.id not in self._counted:
                    self._count(run.id)
            totals = list(self._finished())
        yield from totals

    def _expiries(self, sites: Collection[str]) -> Iterator[Metric]:
        own = self._own.expiries if self._own else []
        ends = {str(end.depth): end.time.timestamp() for end in own}
        meaning = "When the coordinator's certificate (depth 0), and each CA above it, expires."
        yield _gauge("certificate_expiry_timestamp_seconds", meaning, "depth", ends)
        with self._agents.changed:
            ends = {s: end.timestamp() for s, end in self._agents.expires.items() if s in sites}
        meaning = "When the chain that the site last showed first expires."
        yield _gauge("site_certificate_expiry_timestamp_seconds", meaning, "site", ends)

    def _count(self, run: str) -> None:
        self._counted.add(run)
        try:
            metrics = Metrics.model_validate_json(self._store.files(run)["metrics.json"])
        except (StoreError, KeyError, ValueError):
            log.warning("results unreadable", extra={"run": run})
            return
        for name, totals in self._totals.items():
            totals.update({site: getattr(counts, name) for site, counts in metrics.sites.items()})
        self._seconds += metrics.seconds

    def _finished(self) -> Iterator[Metric]:
        scope = "summed over the runs that are done."
        yield CounterMetricFamily("arguendo_learning_seconds", f"Time, {scope}", self._seconds)
        for name, meaning in _SITE_TOTALS.items():
            family = CounterMetricFamily(f"arguendo_{name}", f"{meaning}, {scope}", labels=["site"])
            for site, total in sorted(self._totals[name].items()):
                family.add_metric([site], total)
            yield family


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"arguendo_{name}", meaning, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([key], value)
    return family
