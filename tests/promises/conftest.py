"""The release comes from git, and writes the files that today's code must open."""

import subprocess
from pathlib import Path

import pytest

from support.runs import planted
from support.versions import PARTS, TODAY, Source

RELEASE = "7c0085e"


@pytest.fixture(scope="session")
def release(tmp_path_factory, unavailable):
    command = ["git", "-C", TODAY.root, "archive", RELEASE, *PARTS]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        unavailable(f"the release, commit {RELEASE}, is not in this checkout: clone it in full")
    root = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    return Source(root)


@pytest.fixture(scope="session")
def stored(release, tmp_path_factory):
    """A folder of four sites' tables, and all that `write_with_release.py` makes of them."""
    folder = tmp_path_factory.mktemp("stored")
    for seed, site in enumerate(("east", "north", "south", "west")):
        lines = [",".join(map(str, row)) for row in planted(100, seed)]
        (folder / f"{site}.csv").write_text("\n".join(["colour,x,y,class", *lines, ""]))
    release.run(Path(__file__).with_name("write_with_release.py"), folder, release.root)
    return folder
