"""`sealed` beside XGBoost's federated mode: adult at 8 sites, over real processes.

Usage: python benchmarks/peer.py DATA_FOLDER

Each side runs in a network namespace of its own, whose loopback interface counts its bytes. That
needs Linux with user namespaces, `unshare` and `ip`. XGBoost is installed under .cache/.
"""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from accuracy import Fold, one_hot
from arguendo_core.model.scoring import score
from deployed import Run, machine, measure, print_heading, print_row, typical
from site_files import write_sites

XGBOOST = "xgboost==3.2.0"
SITES = 8
TIMES = 5
HERE = Path(__file__).resolve().parent

Settings = dict[str, float]
DEFAULTS: Settings = {"rounds": 100}
# Where the smallest model that is as accurate as ours is looked for.
SHALLOW: list[Settings] = [
    {"rounds": 60, "max_depth": depth, "eta": eta} for depth in (1, 2, 3, 4) for eta in (0.3, 1)
]


@dataclass(frozen=True)
class Entrant:
    name: str
    seconds: float
    bytes: int
    accuracy: float
    size: int


def install(peer: str, *needs: str) -> Path:
    """The Python of a peer's own environment, with what it `needs` in place of all it lists."""
    home = HERE.parent / ".cache" / peer.replace("==", "-")
    python, done = home / "bin" / "python", home / ".installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for packages in ("--no-deps", peer), needs:
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        done.touch()
    return python


def isolated(*command: str | Path) -> bytes:
    """What a command prints when loopback is its only interface, and each process has a thread."""
    unshare = ["unshare", "--user", "--map-root-user", "--net"]
    shell = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"]
    kept = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    env = kept | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output([*unshare, *shell, *command], env=env)


class XGBoost:
    def __init__(self, fold: Fold, folder: Path) -> None:
        # The CPU-only wheel lacks federated mode. The full one needs its GPU library only on a GPU.
        self._python, self._folder = install(XGBOOST, "numpy", "scipy", "psutil"), folder
        parts = {f"site-{number:02}": rows for number, rows in enumerate(fold.sites)}
        for name, rows in (parts | {"test": fold.test}).items():
            labels = rows.labels.recoded(fold.schema.classes)
            np.save(folder / name, np.c_[one_hot(rows), labels].astype(np.float32))

    def train(self, plan: list[Settings]) -> list[dict[str, Any]]:
        script = HERE / "xgboost_federated.py"
        output = isolated(self._python, script, self._folder, json.dumps(plan))
        return [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]

    def timed(self, settings: Settings) -> Entrant:
        run = sorted(self.train([settings] * TIMES), key=lambda run: run["seconds"])[TIMES // 2]
        name = "XGBoost, " + ", ".join(f"{name} {value}" for name, value in settings.items())
        return Entrant(name, run["seconds"], run["bytes"], run["accuracy"][-1], run["leaves"][-1])

    def cut_down(self, accuracy: float) -> list[Settings]:
        """The defaults stopped at that accuracy, and whatever reaches it with the fewest leaves.

        They are chosen on the test rows, which favours XGBoost.
        """
        plan, reached = [DEFAULTS, *SHALLOW], []
        for settings, run in zip(plan, self.train(plan), strict=True):
            if enough := [n for n, value in enumerate(run["accuracy"]) if value >= accuracy]:
                reached.append((run["leaves"][enough[0]], settings | {"rounds": enough[0] + 1}))
        stopped = [settings for _, settings in reached if settings.keys() == DEFAULTS.keys()]
        smallest = [settings for _, settings in sorted(reached, key=lambda pair: pair[0])[:1]]
        return stopped + [settings for settings in smallest if settings not in stopped]


def main(data: Path) -> None:
    print(machine())
    with TemporaryDirectory() as folder:
        fold, paths = write_sites(data, "adult", SITES, Path(folder))
        xgboost = XGBoost(fold, Path(folder))
        run: Run = pickle.loads(isolated(sys.executable, __file__, "--sealed", *paths))
        accuracy = score(run.model, fold.test).accuracy
        metrics = run.metrics
        ours = Entrant("`sealed`", metrics.seconds, run.loopback_bytes, accuracy, run.model.terms)
        peers = [xgboost.timed(settings) for settings in (DEFAULTS, *xgboost.cut_down(accuracy))]
    ratios = "Time ÷ ours", "Bytes ÷ ours"
    print_heading("", "Learning, s", "MB", "Accuracy", "Terms or leaves", *ratios)
    for entrant in (ours, *peers):
        print_row(
            entrant.name,
            f"{entrant.seconds:.2f}",
            f"{entrant.bytes / 1e6:.2f}",
            f"{entrant.accuracy:.2%}",
            f"{entrant.size:,}",
            f"{entrant.seconds / ours.seconds:.2f}",
            f"{entrant.bytes / ours.bytes:.1f}",
        )
    print(
        f"\nOur whole run, which also reads the files and scores the model: {run.seconds:.2f} s. "
        f"The messages of its {metrics.round_trips} round trips: {run.message_bytes / 1e6:.2f} MB."
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--sealed", *files]:
            runs = measure([*map(Path, files)], times=TIMES)
            sys.stdout.buffer.write(pickle.dumps(typical(runs)))
        case [data]:
            main(Path(data))
        case _:
            sys.exit(__doc__)
