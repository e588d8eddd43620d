import os
import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from arguendo.launch.demo import TARGET
from support import images
from support.cli import execute
from support.composed import Composed, compose_command
from support.images import ROOT, call

_SOURCES = ("core", "learners", "agent", "coordinator", "client", "deploy")
_FILES = ("Makefile", "Dockerfile", ".dockerignore", "docker-compose.yml")
_FILES += ("pyproject.toml", "README.md", "LICENSE")
_BUILD_STAGE = "label=arguendo.stage=build"


@pytest.fixture(scope="session")
def environment(unavailable):
    """Has deploy/compose.sh build an image of the tests' own, on the local base."""
    if not images.succeeds("docker", "info"):
        unavailable("no Docker engine is running")
    if not compose_command():
        unavailable("Docker Compose is not installed")
    if not images.has_base() and not (images.debootstrap() and os.geteuid() == 0):
        unavailable("making the base image needs debootstrap, and root")
    image = f"arguendo-test:{secrets.token_hex(4)}"
    # A stage that is not the last has no tag by which to remove it.
    before = set(call("docker", "images", "--quiet", "--filter", _BUILD_STAGE).split())
    yield dict(os.environ, ARGUENDO_BASE=images.LOCAL_BASE, ARGUENDO_IMAGE=image)
    stages = set(call("docker", "images", "--quiet", "--filter", _BUILD_STAGE).split()) - before
    subprocess.run(["docker", "rmi", image, *stages], capture_output=True)


@pytest.fixture(scope="session")
def new_clone(environment, tmp_path_factory):
    def copy():
        clone = tmp_path_factory.mktemp("clone")
        for name in _SOURCES:
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in _FILES:
            shutil.copy(ROOT / name, clone)
        return clone

    return copy


@pytest.fixture(scope="session")
def demo(new_clone, environment):
    """A clone after an exact `make compose`, which builds the image that the other tests use."""
    with ThreadPoolExecutor() as pool:
        base = pool.submit(lambda: images.has_base() or images.make_base())
        clone = new_clone()
        shutil.copytree(images.wheels(), clone / "wheels")
        base.result()
    with Composed(clone, environment) as study:
        study.printed = call("make", "compose", "ARGS=--exact", cwd=clone, env=environment)
        yield study


@pytest.fixture(scope="session")
def demo_tables(demo):
    return sorted((demo.project / "arguendo-demo/study/data").iterdir())


@pytest.fixture(scope="session")
def sealed_by_run(demo_tables, tmp_path_factory):
    """The folder of what `arguendo run` makes of the demo's tables."""
    out = tmp_path_factory.mktemp("sealed")
    done = execute("run", *demo_tables, "--target", TARGET, "--out", out)
    assert done.returncode == 0, done.stderr
    return out
