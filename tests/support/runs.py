"""Whole runs on the in-memory network."""

from contextlib import closing

import numpy as np

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.run import execute
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Examples
from arguendo_core.messages.batch import Batch
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import decode
from support.tables import SCHEMA, examples_of


def deal(examples, sites, schema=SCHEMA, seed=None):
    """Rows dealt in turn to sites s00, s01, ..., after a shuffle if there is a seed."""
    order = np.arange(examples.size)
    if seed is not None:
        order = np.random.default_rng(seed).permutation(order)
    return {f"s{i:02}": Prepared(schema, examples.take(order[i::sites])) for i in range(sites)}


def sites_of(**rows):
    return {site: Prepared(SCHEMA, examples_of(own)) for site, own in rows.items()}


def pooled(data):
    return Examples.concat([site.rows for site in data.values()])


def planted(size, seed=0, noise=0.0):
    """Rows whose class follows two rules, but for a share of flipped labels."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(size):
        colour, (x, y) = ["blue", "green", "red"][rng.integers(3)], rng.integers(0, 30, 2).tolist()
        positive = (colour == "red" and x > 9) or (x > 20 and y < 12) or x + y < 9
        rows.append((colour, x, y, "ab"[positive ^ (rng.random() < noise)]))
    return rows


def unbatched(packet):
    return decode(packet).parts if packet.kind == Batch.__name__ else (packet,)


class Run:
    """A finished run. `sent(Kind)` gives each such message, with its sender and recipient."""

    def __init__(self, data, strategy, policies=None, network=MemoryNetwork, **settings):
        self.spec = RunSpec(target="class", sites=tuple(data), strategy=strategy, **settings)
        self.packets = []
        policies = dict.fromkeys(data, Policy.granting(strategy, spec=self.spec)) | (policies or {})
        agents = {site: local_agent(site, data[site], policies[site]) for site in data}
        self.result = execute(self.spec, network(agents, observer=self._observe))
        self.metrics = self.result.metrics
        self.model = self.result.model_of(self.spec.sites[0]) if self.result.models else None
        self.entries = {}
        for site, agent in agents.items():
            with closing(agent.ledger):
                self.entries[site] = agent.ledger.entries()

    def _observe(self, sender, recipient, packet):
        self.packets += [(sender, recipient, part) for part in unbatched(packet)]

    def sent(self, kind):
        return [(s, r, decode(p)) for s, r, p in self.packets if p.kind == kind.__name__]
