"""The measures that a family may name."""

from arguendo_core.model.model import RuleModel
from arguendo_core.validation.coarse import CoarseRisks
from arguendo_core.validation.errors import Counts, Deviances, SquaredErrors
from arguendo_core.validation.measures import Measures, Setting
from arguendo_core.validation.risks import Risks
from arguendo_core.validation.survival import Survival

MEASURES: dict[str, type[Measures]] = {
    "risks": Risks,
    "squared errors": SquaredErrors,
    "deviances": Deviances,
    "counts": Counts,
    "survival": Survival,
}


def kind_of(model: RuleModel, coarse: bool) -> type[Measures]:
    kind = MEASURES[model.family.measures]
    return CoarseRisks if coarse and kind is Risks and model.weighted else kind


def measures_for(model: RuleModel, setting: Setting) -> Measures:
    return kind_of(model, setting.coarse).suited(model, setting)
