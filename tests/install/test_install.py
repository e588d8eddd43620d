"""The product as users install it, outside the checkout. These tests download packages."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Commands import their libraries late, so the demo alone would miss a floor that is too low.
EVERY_COMMAND = """
import importlib, pkgutil
from arguendo.cli import cli

for package in "arguendo arguendo_agent arguendo_coordinator arguendo_learners".split():
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
for command in [[], *([name] for name in cli.list_commands(None))]:
    assert cli([*command, "--help"], standalone_mode=False) == 0
"""


def uv(*arguments):
    # The system's certificates, as pip is set up to use where a mirror needs them.
    environment = os.environ | {"UV_NATIVE_TLS": "1", "UV_HTTP_TIMEOUT": "180"}
    command = [sys.executable, "-m", "uv", "--quiet", *map(str, arguments)]
    subprocess.run(command, check=True, env=environment)


@pytest.mark.parametrize(
    "source",
    ["a wheel, on the lowest versions", pytest.param("git, on the newest", marks=pytest.mark.slow)],
)
def test_the_demo_runs_when_installed_from(source, tmp_path, unavailable):
    python = tmp_path / "venv/bin/python"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    install = ["pip", "install", "--python", python]
    if "wheel" in source:
        if sys.version_info >= (3, 13):
            pytest.skip("the lowest versions have no wheels for this Python")
        uv("build", "--out-dir", tmp_path / "dist", ROOT)  # by way of the source archive
        uv(*install, "--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml")
        uv(*install, "--no-deps", *(tmp_path / "dist").glob("*.whl"))
    elif (ROOT / ".git").exists():
        uv(*install, f"arguendo @ git+{ROOT.as_uri()}")
    else:
        unavailable("this is not a git checkout")

    subprocess.run([python, "-c", EVERY_COMMAND], cwd=tmp_path, check=True, capture_output=True)
    demo = [python.with_name("arguendo"), "demo"]
    done = subprocess.run(demo, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ["radi", "sealed", "private"] in map(str.split, done.stdout.splitlines())
    radi, sealed = (
        json.loads((tmp_path / "arguendo-demo" / strategy / "metrics.json").read_text())
        for strategy in ("radi", "sealed")
    )
    assert radi["rows_shared"] > sealed["rows_shared"] == 0
    assert all(site["scores"]["joint"]["accuracy"] > 0.85 for site in sealed["sites"].values())
