"""Runs over real processes with mutual TLS, as under `arguendo run`, and what they cost.

It reads /proc, so it needs Linux.
"""

import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import psutil

from arguendo.launch.cluster import Cluster, local_cluster
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.study import Source
from arguendo_core.formats import model_file
from arguendo_core.formats.metrics import Metrics
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.spec import RunSpec


@dataclass(frozen=True)
class Run:
    """The costs are those from submitting the run to holding its files.

    `loopback_bytes` includes other programs' traffic, unless this one has a network namespace of
    its own. `peak_bytes` is the resident memory of the largest agent, over its life so far.
    """

    model: RuleModel
    metrics: Metrics
    seconds: float
    cpu_seconds: float
    loopback_bytes: int
    peak_bytes: int

    @property
    def message_bytes(self) -> int:
        return self.metrics.bytes_sent + self.metrics.coordinator_bytes_sent


def measure(
    files: Sequence[Path],
    strategy: str = "sealed",
    learner: str | None = None,
    times: int = 1,
    new_cluster: Callable[[], AbstractContextManager[Cluster]] = local_cluster,
) -> list[Run]:
    """The same run several times on one set of processes. The first pays for their late imports."""
    sources = {path.stem: Source(path=path) for path in files}
    learners = dict.fromkeys(sources, learner) if learner else {}
    spec = RunSpec(target="class", sites=tuple(sources), strategy=strategy, learners=learners)
    runs = []
    with new_cluster() as cluster:
        control = cluster.start(sources, Policy.granting(strategy, 5), spec.traits.sends_rows)
        children = psutil.Process().children()
        agents = [child for child in children if "agent" in child.cmdline()]
        for _ in range(times):
            cpu, moved, started = _cpu_seconds(children), _loopback_bytes(), time.perf_counter()
            output = control.wait(control.submit(spec), check=cluster.check)
            seconds, moved = time.perf_counter() - started, _loopback_bytes() - moved
            cpu, peak = _cpu_seconds(children) - cpu, max(map(_peak_bytes, agents))
            metrics = Metrics.model_validate_json(output["metrics.json"])
            model = model_file.loads(output[metrics.models[spec.sites[0]]])
            runs.append(Run(model, metrics, seconds, cpu, moved, peak))
    return runs


def typical(runs: Sequence[Run]) -> Run:
    """The run of median length."""
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in processes))


def _loopback_bytes() -> int:
    return int(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)


def _peak_bytes(process: psutil.Process) -> int:
    return 1024 * int(_field(Path(f"/proc/{process.pid}/status"), "VmHWM").split()[0])


def _field(path: Path, name: str) -> str:
    return str(next(iter(re.findall(rf"^{name}\s*:\s*(.*)", path.read_text(), re.M)), ""))


def machine() -> str:
    processor = _field(Path("/proc/cpuinfo"), "model name") or platform.machine()
    return (
        f"{os.cpu_count()} cores ({processor}), {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}, {psutil.cpu_percent(1):.0f}% busy at the start"
    )


def print_heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|---{'|---:' * (len(names) - 1)}|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
