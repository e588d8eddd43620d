"""A study as its files tell it: the analyses that were done, and what each one scored."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from arguendo.results import protection
from arguendo.results.documents import Documents
from arguendo.results.manuscript import Manuscript
from arguendo_core import text
from arguendo_core.data.study import StudySchema
from arguendo_core.formats import model_file
from arguendo_core.formats.metrics import Metrics
from arguendo_core.formats.study import STUDY_FILE, StudyRecord, files_of
from arguendo_core.formats.validation import Validation
from arguendo_core.model.card import FULL_MODEL_FILE
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.plan import Analysis


def derived(schemas: Iterable[StudySchema]) -> list[str]:
    """The definitions of their derived columns, each once."""
    columns = (column for schema in schemas for column in schema.derivations.columns.values())
    return list(dict.fromkeys(column.words for column in columns))


class Finished:
    """One analysis and its results. `earlier` are those before it, by name."""

    def __init__(
        self, analysis: Analysis, files: Mapping[str, bytes], earlier: Mapping[str, "Finished"]
    ) -> None:
        self.analysis, self.name, self.spec = analysis, analysis.name, analysis.spec
        self._files = files
        self.metrics = Metrics.model_validate_json(files["metrics.json"])
        self.documents = Documents.of(files)
        self.learns = analysis.job in ("learn", "formula")
        self.sites = tuple(self.metrics.sites)
        self.noisy = self.metrics.privacy.epsilon is not None
        self.rival: RuleModel | None = None
        if analysis.against:
            self.rival = earlier[analysis.against].model
        elif self.spec.against and not self.spec.against_column:
            self.rival = model_file.loads(self.spec.against)

    @cached_property
    def model(self) -> RuleModel:
        """The one that it learned or scored. A description has none."""
        name = next(iter(self.metrics.models.values()))
        return model_file.loads(self._files[name], name)

    @property
    def full_model(self) -> RuleModel:
        """The one that its card was made from."""
        return model_file.loads(self._files[FULL_MODEL_FILE], FULL_MODEL_FILE)

    @property
    def rows(self) -> int:
        """Those that it learned from, as the tables of effects have them."""
        return (self.model.rows if self.learns else 0) or self.metrics.rows_total

    @property
    def schema(self) -> StudySchema:
        """A saved model brings its own derived columns."""
        return self.model.schema.study if self.metrics.models else self.spec.study

    @cached_property
    def manuscript(self) -> Manuscript:
        return Manuscript(self._files)

    @property
    def validation(self) -> Validation | None:
        """None for a model's scores on its own training rows."""
        found = self.documents.validation
        return found if found and found.scored_on != "training" else None

    @property
    def scoring(self) -> tuple[object, ...]:
        """What tells one validation from another: the model, the rows and how they count."""
        found = self.validation
        assert found
        model = self.analysis.model or self.analysis.model_sha256
        rows = found.unscored if self.noisy else found.overall.rows
        return model, self.sites, rows, found.horizon, found.event, found.weights, found.person

    @cached_property
    def seen(self) -> list[str]:
        """The sites of a given model's test at which it, or its rival, was learned."""
        if self.learns:
            return []
        fits = [fit for model in (self.model, self.rival) if model for fit in model.origin.fits]
        return [site for site in self.sites if any(site in fit.sites for fit in fits)]

    @property
    def external(self) -> bool:
        """Whether a given model is known to have been learned at other sites only."""
        return not (self.learns or self.seen) and bool(self.model.origin.sites)

    @property
    def caveat(self) -> str:
        """Of scores at sites that were `seen`."""
        which = "one or both models were" if self.rival else "the model was"
        return (
            f"That is no fair test, since {which} learned at {text.listed(self.seen)}, and "
            "scores on the rows that a model learned from flatter it."
        )

    @property
    def test(self) -> str:
        """What its scores are, in the field's words."""
        assert self.validation
        if self.seen:
            return (
                "apparent performance"
                if len(self.seen) == len(self.sites)
                else "partly apparent performance"
            )
        return {
            "held-out": "internal validation on held-out rows",
            "folds": "internal cross-validation",
            "sites": "internal–external cross-validation",
            "given": "external validation" if self.external else "validation",
        }[self.validation.scored_on]

    @property
    def subject(self) -> str:
        """The model that it is about."""
        name = self.name if self.learns else self.analysis.model
        return f"model “{name}”" if name else "a saved model"

    @property
    def against(self) -> str:
        """What the model is compared with, if anything."""
        if self.spec.against_column:
            return f"column “{self.spec.against_column}”"
        if self.analysis.against:
            return f"model “{self.analysis.against}”"
        return "a saved model" if self.rival else ""

    def counted(self, rows: int) -> str:
        return ("about " if self.noisy else "") + text.count(rows, *protection.unit(self.metrics))


class StudyResults:
    """Of a study's files, by path. It may have stopped part-way."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.record = StudyRecord.model_validate_json(files[STUDY_FILE])
        self.plan = self.record.plan
        done: dict[str, Finished] = {}
        for analysis in self.plan.analyses:
            if "metrics.json" in (own := files_of(analysis.name, files)):
                done[analysis.name] = Finished(analysis, own, done)
        self.done = list(done.values())
        self.missing = [a.name for a in self.plan.analyses if a.name not in done]
        self.descriptions = [own for own in self.done if own.documents.description]
        self.models = [own for own in self.done if own.learns]
        self.scored = [own for own in self.done if own.validation]
        self.sites = sorted({site for own in self.done for site in own.sites})
        self.made_up = any(own.metrics.made_up for own in self.done)
        self.derived = derived(own.schema for own in self.done)

    def repeats(self, own: Finished) -> bool:
        """Whether a comparison scored its model just as a plain validation did."""
        plain = (other.scoring for other in self.scored if not other.against)
        return bool(own.against) and own.scoring in plain

    def untested(self, learned: Finished) -> bool:
        """Whether a model was never scored on rows that were new to it."""
        tests = (own for own in self.scored if not own.seen)
        return all(
            learned.name not in (t.name, t.analysis.model, t.analysis.against) for t in tests
        )

    def where(self, own: Finished) -> str:
        if len(own.sites) == len(self.sites) > 2:
            return f"all {len(own.sites)} sites"
        return text.listed(own.sites)
