"""The release and today's code, side by side under one interpreter."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from support.deployment import Deployment

PARTS = ("core", "learners", "agent", "coordinator", "client")


@dataclass(frozen=True)
class Source:
    """A source tree, which comes before whatever version is installed."""

    root: Path

    def python(self):
        paths = [*(str(self.root / part) for part in PARTS), os.environ.get("PYTHONPATH", "")]
        return ["env", f"PYTHONPATH={os.pathsep.join(filter(None, paths))}", sys.executable, "-P"]

    def run(self, *arguments):
        """Gives the standard output of a Python process that must succeed."""
        done = subprocess.run([*self.python(), *map(str, arguments)], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def arguendo(self, *arguments):
        return self.run("-m", "arguendo", *arguments)


TODAY = Source(Path(__file__).parents[2])


class MixedDeployment(Deployment):
    """Each party runs its entry in `sources`, with mutual TLS from its folder in `certificates`."""

    def __init__(self, folder, certificates, sources):
        super().__init__(folder)
        self.certificates, self.sources = certificates, sources

    def tls(self, name):
        return {part: self.certificates / name / f"{part}.pem" for part in ("ca", "cert", "key")}

    def control(self):
        return super().control(tls=self.tls("ada"))

    def _spawn(self, name, config):
        config = config | {"tls": self.tls(name)}
        if name == "coordinator":
            config["roster"] = self.certificates / "ca" / "roster.toml"
        command = [*self.sources[name].python(), "-m", "arguendo"]
        with mock.patch("support.deployment.COMMAND", command):
            super()._spawn(name, config)


def losses(old, new, place=""):
    """Where `new` lacks or changes something in `old`, both JSON. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{place}/{key} is gone" for key in old if key not in new]
        kept = (key for key in old if key in new)
        return gone + [
            loss for key in kept for loss in losses(old[key], new[key], f"{place}/{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return losses(dict(enumerate(old)), dict(enumerate(new)), place)
    return [] if old == new else [f"{place} was {old!r} and is {new!r}"]
