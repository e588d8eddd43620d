"""`python -m public_data FOLDER [NAME...]`: fetch, prepare and check the files that it lacks."""

import argparse
import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from urllib.request import urlopen

from public_data import relational, studies, tables
from public_data.tables import Download

RECIPES: dict[str, Callable[[Download], bytes]] = {
    "adult-48842.csv": tables.adult,
    "car.csv": tables.car,
    "credit-g.csv": partial(tables.weka, name="credit.g"),
    **{
        f"heart-{hospital}.csv": partial(tables.heart, hospital=hospital)
        for hospital in ("cleveland", "hungarian", "switzerland", "va")
    },
    "mushroom.csv": tables.mushroom,
    "soybean-307.csv": partial(tables.weka, name="soybean", rows=307),
    "sponges-280.jsonl": partial(relational.cases, domain="sponge", count=280),
    "sponges-sorts.json": partial(relational.sorts, domain="sponge"),
    "student-por.csv": tables.students,
    **{f"studies/{name}.csv": partial(studies.study, name=name) for name in studies.STUDIES},
    "tic-tac-toe.csv": tables.tic_tac_toe,
    "trains-10.jsonl": partial(relational.cases, domain="trains", count=10),
    "trains-sorts.json": partial(relational.sorts, domain="trains"),
    "zoo.csv": partial(tables.weka, name="zoo", first_column=1),
}
_LINES = Path(__file__).with_name("SHA256SUMS").read_text().splitlines()
CHECKSUMS = {name: checksum for checksum, name in map(str.split, _LINES)}


def downloader(mirror: str | None) -> Download:
    @cache
    def download(url: str) -> bytes:
        if mirror:
            url = f"{mirror.rstrip('/')}/{url.removeprefix('https://')}"
        try:
            with urlopen(url, timeout=60) as response:
                return bytes(response.read())
        except OSError as error:
            raise OSError(f"cannot fetch {url}: {error}") from error

    return download


def fetch(
    folder: Path, names: Iterable[str], download: Download, checksums: Mapping[str, str]
) -> list[str]:
    """Gives a line for each failure. A file is written only if it is the expected one."""
    failures = []
    for name in names:
        path = folder / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksums[name]:
            continue
        try:
            content = RECIPES[name](download)
            if hashlib.sha256(content).hexdigest() != checksums[name]:
                raise ValueError("the result does not have the checksum in SHA256SUMS")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            print(path)
        except OSError as error:
            failures.append(f"{name}: {error}")
        except Exception as error:  # a source can change in any way, and the others still count
            failures.append(f"{name}: its source is not as expected: {error}")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser("public_data", description="Fetch the public test data.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the files to fetch: by default all")
    parser.add_argument("--mirror", metavar="URL", help="fetch URL/HOST/PATH for each source")
    given = parser.parse_args()
    if unknown := set(given.names) - RECIPES.keys():
        parser.error(f"there is no {min(unknown)}. Choose from {', '.join(RECIPES)}")
    if failures := fetch(given.folder, given.names or RECIPES, downloader(given.mirror), CHECKSUMS):
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
