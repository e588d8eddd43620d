"""Each strategy's round trips, and its time when each takes 50 ms longer.

Usage: python benchmarks/latency.py DATA_FOLDER [NAME:STRATEGY...]

Four agents and a coordinator run as real processes. A relay on loopback holds every byte for 25 ms
in each direction, between an agent and the coordinator and between two agents.
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from arguendo_core.settings.strategies import STRATEGIES
from deployed import machine, measure, print_heading, print_row
from relay import delayed_cluster
from site_files import write_sites

SITES = 4
ROUND_TRIP_SECONDS = 0.05
CASES = ("adult:sealed", *(f"car:{strategy}" for strategy in STRATEGIES))


def main(data: Path, cases: Sequence[str]) -> None:
    print(machine())
    print_heading("Strategy", "Data", "Trips", "No delay, s", "With 50 ms, s", "Added per trip, ms")
    for case in cases:
        name, strategy = case.split(":")
        with TemporaryDirectory() as folder:
            _, paths = write_sites(data, name, SITES, Path(folder))
            # The second run of each pair imports nothing.
            near, far = (
                measure(paths, strategy, times=2, new_cluster=partial(delayed_cluster, delay))[1]
                for delay in (0, ROUND_TRIP_SECONDS)
            )
        trips = far.metrics.round_trips
        added = f"{1000 * (far.seconds - near.seconds) / trips:.0f}"
        print_row(f"`{strategy}`", name, trips, f"{near.seconds:.1f}", f"{far.seconds:.1f}", added)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or CASES)
