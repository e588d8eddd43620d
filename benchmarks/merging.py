"""Accuracy, CPU time and table size of `merge` on adult, with every fifth row kept for testing.

Usage: python benchmarks/merging.py DATA_FOLDER [learners|conflicts|units]...
"""

import sys
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from arguendo.launch.local import run_in_process
from arguendo_coordinator.merging.combine import RESOLVERS
from arguendo_coordinator.merging.process import generalize
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Categories, Examples
from arguendo_core.formats.generalization import GENERALIZATION_FILE, Generalization
from arguendo_core.messages.merge import BaseModels
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import load
from arguendo_core.settings.merge import MergeSettings
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet, decode
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner

ORDERS = 5
HEADER = "| Accuracy | Rules | Largest intersection | Final table | Agreement | CPU s |"


class Adult:
    def __init__(self, folder: Path) -> None:
        self.schema, examples = load(folder / "adult-48842.csv", "class")
        fold = np.arange(examples.size) % 5
        self.training = examples.take(np.flatnonzero(fold > 0))
        self.test = examples.take(np.flatnonzero(fold == 0))
        occupations = self.training.table.columns["occupation"]
        assert isinstance(occupations, Categories)
        self.by_occupation = self.split(occupations.codes)

    def split(self, units: np.ndarray) -> dict[str, Examples]:
        return {
            f"unit{unit}": self.training.take(np.flatnonzero(units == unit))
            for unit in np.unique(units)
        }

    def accuracy(self, model: RuleModel) -> float:
        return scoring.score(model, self.test).accuracy

    def merge(
        self, units: Mapping[str, Examples], learner: str
    ) -> tuple[str, dict[str, BaseModel]]:
        """A whole run, local learning included: a table row, and the base models that were sent."""
        models = {}

        def keep(sender: str, recipient: str, packet: Packet) -> None:
            if packet.kind == BaseModels.__name__ and isinstance(
                sent := decode(packet), BaseModels
            ):
                counts = np.reshape(sent.whole.counts, (-1, len(self.schema.classes)))
                models[sender] = BaseModel(sent.whole.rules, counts.astype(float), learner)

        learners = dict.fromkeys(units, learner)
        spec = RunSpec(target="class", sites=tuple(units), strategy="merge", learners=learners)
        data = {name: Prepared(self.schema, rows) for name, rows in units.items()}
        started = time.process_time()
        result = run_in_process(spec, data, observer=keep)
        seconds = time.process_time() - started
        document = result.documents[GENERALIZATION_FILE]
        assert isinstance(document, Generalization)
        (group,) = document.groups
        return (
            f"| {self.accuracy(result.models[group.model]):.1%} | {group.rules} "
            f"| {max(step.created for step in group.steps):,} | {group.table_rules:,} "
            f"| {group.agreement:.1%} | {seconds:.1f} |"
        ), models

    def learners(self) -> None:
        print("| Learner | Pooled, 30 rules", HEADER)
        for learner in ("cart", "id3", "cn2"):
            rules = make_learner(learner, LearnerSettings(max_rules=30)).induce(self.training)
            pooled = self.accuracy(RuleModel.local(self.schema, rules, self.training))
            print(f"| {learner} | {pooled:.1%}", self.merge(self.by_occupation, learner)[0])

    def conflicts(self) -> None:
        print(f"| Learner | Conflicts | Largest first | {ORDERS} random orders |")
        for learner in ("cart", "id3"):
            models = self.merge(self.by_occupation, learner)[1]
            rng = np.random.default_rng(0)
            orders = [rng.permutation(sorted(models)).tolist() for _ in range(ORDERS)]
            for conflicts in RESOLVERS:
                common = models, self.schema, MergeSettings(conflicts=conflicts), 30, 0
                runs = [generalize(*common)]
                runs += [generalize(*common, lambda _, order=order: order) for order in orders]
                usual, *others = (
                    self.accuracy(RuleModel(self.schema, group.built.rules, self.schema.classes[0]))
                    for run in runs
                    for group in run.values()
                )
                spread = f"{min(others):.1%} to {max(others):.1%}"
                print(f"| {learner} | {conflicts} | {usual:.1%} | {spread} |")

    def units(self) -> None:
        print("| Units", HEADER)
        for count in (2, 10, 25, 50, 100):
            units = self.split(np.arange(self.training.size) % count)
            print(f"| {count}", self.merge(units, "id3")[0])


def main(folder: str, *sections: str) -> None:
    adult = Adult(Path(folder))
    for section in sections or ("learners", "conflicts", "units"):
        getattr(adult, section)()
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
