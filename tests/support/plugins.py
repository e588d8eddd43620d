"""Learners that make a fault land at a known moment. Agents load them as plug-ins."""

import ctypes
import os
import time
from pathlib import Path

from arguendo_learners.registry import make_learner


class Paused:
    """id3, which halts in its second induction, when rows have left, until it is let go."""

    def __init__(self, settings):
        self._id3, self._calls = make_learner("id3", settings), 0

    def induce(self, examples):
        self._calls += 1
        signals = Path(os.environ["SIGNALS"])
        if self._calls == 2:
            (signals / "paused").touch()
            while not (signals / "go").exists():
                time.sleep(0.02)
        return self._id3.induce(examples)


class Busy(Paused):
    def induce(self, examples):
        ctypes.PyDLL(None).sleep(10)  # holds the interpreter's lock, as compiled code may
        return self._id3.induce(examples)


class Indiscreet(Paused):
    def induce(self, examples):
        raise ValueError(f"cannot learn from {examples.table.columns['colour'].names}")


def install(folder, monkeypatch):
    """Offer these learners to processes started from now on. Gives the folder of signal files."""
    package = folder / "plugins" / "faults-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: faults\nVersion: 1.0\n")
    entries = [
        f"{k.__name__.lower()} = {__name__}:{k.__name__}" for k in (Paused, Busy, Indiscreet)
    ]
    (package / "entry_points.txt").write_text("\n".join(["[arguendo.learners]", *entries]))
    paths = [str(package.parent), str(Path(__file__).parents[1])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths), prepend=os.pathsep)
    monkeypatch.setenv("SIGNALS", str(folder))
    return folder
