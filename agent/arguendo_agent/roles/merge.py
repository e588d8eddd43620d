"""A unit of the second paper: it learns its base models and scores the generalised ones."""

from collections.abc import Mapping
from functools import cached_property, partial
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arguendo_agent.roles.base import Role, Step, out_of_turn
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.merge import (
    BaseModels,
    BaseRules,
    Comparison,
    FoldScores,
    ScoreFolds,
    TrainBase,
)
from arguendo_core.model import scoring
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.settings.merge import FOLDS
from arguendo_core.statistics.draft import Draft, OwnFigure
from arguendo_learners.pooling import induce_pooled


def deal_folds(examples: Examples, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each row's fold. Sizes differ by one at most, and so does each class's share of them."""
    folds = np.empty(examples.size, dtype=np.intp)
    folds[np.lexsort((rng.random(examples.size), examples.labels.codes))] = (
        np.arange(examples.size) % FOLDS
    )
    return folds


class UnitRole(Role):
    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        evaluate = self.site.spec.merge.evaluate
        if isinstance(instruction, TrainBase):
            whole = self._base_rules(self.site.examples)
            folds = [self._base_rules(self._without(fold)) for fold in range(FOLDS * evaluate)]
            figures = {
                "whole": OwnFigure(whole, self._covered([whole])),
                "folds": OwnFigure(tuple(folds), self._covered(folds)),
            }
            return Step(Draft(BaseModels(), figures))
        if isinstance(instruction, ScoreFolds) and evaluate:
            return Step(self._compare(instruction))
        raise out_of_turn(instruction)

    def local_model(self) -> RuleModel:
        return self._train(self.site.examples)

    @cached_property
    def folds(self) -> NDArray[np.intp]:
        return deal_folds(self.site.examples, self.site.rng)

    def _without(self, *folds: int) -> Examples:
        return self.site.examples.take(np.flatnonzero(~np.isin(self.folds, folds)))

    def _train(self, examples: Examples) -> RuleModel:
        site = self.site
        learner = site.new_learner(site.allowance.min_group, site.spec.merge.base_rules)
        rules = induce_pooled(partial(site.induce, learner), examples) if examples.size else ()
        return RuleModel.local(site.schema, rules, examples)

    def _base_rules(self, examples: Examples) -> BaseRules:
        """A rule leaves only if it covers a group of these rows, not merely of all the site's."""
        allowance, rules, counts = self.site.allowance, [], []
        for rated in self._train(examples).rules:
            body = rated.rule.body
            if rated.support >= allowance.min_group and allowance.releases(body):
                rows = body.covers(examples.table)
                rules.append(rated.rule)
                counts += [
                    (rows & examples.labelled(label)).bit_count()
                    for label in self.site.schema.classes
                ]
            elif rated.support:
                allowance.withheld.add(body)
        return BaseRules(tuple(rules), tuple(counts))

    def _covered(self, models: list[BaseRules]) -> tuple[ArrayLike]:
        counts, width = [n for model in models for n in model.counts], len(self.site.schema.classes)
        rows = [sum(counts[at : at + width]) for at in range(0, len(counts), width)]
        return ((np.array(rows, dtype=np.int64)),)

    def _compare(self, request: ScoreFolds) -> Draft:
        """Section 3.4: each generalised model on fold λ, against η for that λ."""
        site = self.site
        if len(request.folds) != FOLDS or any(
            model.default not in site.schema.classes for model in request.folds
        ):
            raise ProtocolError("a malformed ScoreFolds")
        sizes = np.sort(np.bincount(self.folds, minlength=FOLDS))
        if not sizes[0]:
            return Draft(FoldScores(), {})
        tests = [site.examples.take(np.flatnonzero(self.folds == fold)) for fold in range(FOLDS)]
        generalized = [
            self._score(
                RuleModel(site.schema, tuple(map(RatedRule, sent.rules)), sent.default), test
            )
            for sent, test in zip(request.folds, tests, strict=True)
        ]
        eta = self._cross_validate(tests)
        mean, learned = Comparison(fmean(eta), fmean(generalized)), (sizes[:-2].sum())
        # With the mean known, leaving out only the small folds would give their scores away.
        folds = OwnFigure(tuple(map(Comparison, eta, generalized)), ((sizes),))
        return Draft(FoldScores(), {"mean": OwnFigure(mean, (learned,)), "folds": folds})

    def _cross_validate(self, tests: list[Examples]) -> list[float]:
        """Section 3.1: for each λ, the mean score over the nine other folds, with λ left out."""
        scores: list[list[float]] = [[] for _ in tests]
        # The model learned without two folds serves both, so 45 models do the work of 90.
        for one, other in combinations(range(FOLDS), 2):
            model = self._train(self._without(one, other))
            scores[one].append(self._score(model, tests[other]))
            scores[other].append(self._score(model, tests[one]))
        return [fmean(nine) for nine in scores]

    def _score(self, model: RuleModel, examples: Examples) -> float:
        scores = scoring.score(model, examples)
        return scores.accuracy if self.site.spec.merge.metric == "accuracy" else scores.macro_f1
