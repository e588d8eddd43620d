"""A study's plan, as the sites are sent it and their owners approve it."""

import hashlib
import json
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from arguendo_core.arrays import significant
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import epsilon_for, rho_for

MOST_ANALYSES = 32
Job = Literal["describe", "learn", "formula", "validate", "compare"]


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise ValueError("it names a folder too, so use 1 to 40 letters, digits, - and _")
    return name


AnalysisName = Annotated[str, AfterValidator(_check_name)]


def sha256(content: str | None) -> str | None:
    return None if content is None else hashlib.sha256(content.encode()).hexdigest()


class Analysis(BaseModel):
    """One run of a study. Its `spec` is whole, but for the files of the models that it is about."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: AnalysisName
    spec: RunSpec
    # The earlier analyses whose models it validates, and compares with.
    model: str | None = None
    against: str | None = None
    # Or the hashes of models from outside the study. Their files are in `spec`, but for the sites.
    model_sha256: str | None = None
    against_sha256: str | None = None

    @property
    def job(self) -> Job:
        """It follows from the settings, so that no plan can call a search a formula."""
        if self.spec.strategy == "describe":
            return "describe"
        if self.spec.strategy == "validate":
            rival = self.against or self.against_sha256 or self.spec.against_column
            return "compare" if rival else "validate"
        return "formula" if self.spec.formula else "learn"

    @property
    def rho(self) -> float:
        """What it costs each of its sites. Exact sums are beyond any budget, and count as 0."""
        spec = self.spec
        return rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA) if spec.epsilon else 0

    @model_validator(mode="after")
    def _files_have_their_hashes(self) -> Self:
        files = ((self.spec.model, self.model_sha256), (self.spec.against, self.against_sha256))
        if any(content is not None and sha256(content) != own for content, own in files):
            raise ValueError("a model's file is not the one that the plan has the hash of")
        return self


class Plan(BaseModel):
    """The analyses run in this order."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    title: str = Field(min_length=1, max_length=200)
    analyses: tuple[Analysis, ...] = Field(min_length=1, max_length=MOST_ANALYSES)

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(sorted({site for analysis in self.analyses for site in analysis.spec.sites}))

    @property
    def digest(self) -> str:
        """Changes with any setting or site, and not with the layout of the plan's file."""
        content = self.told().model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    @property
    def epsilon(self) -> float | None:
        """The whole study's bound at `delta`, at the site that pays most. Exact sums have none."""
        noisy = all(analysis.spec.epsilon for analysis in self.analyses)
        return max(map(self.epsilon_at, self.sites)) if noisy else None

    @property
    def delta(self) -> float:
        """A run of many rows may lower its own δ. It then spends less, so the bound still holds."""
        return max(analysis.spec.delta or DEFAULT_DELTA for analysis in self.analyses)

    @property
    def person(self) -> str | None:
        """The column of the people for whom the bound holds, if it does in every analysis."""
        first, *others = {analysis.spec.person for analysis in self.analyses}
        return None if others else first

    def told(self) -> Self:
        """As the sites are sent it."""
        told = (one.model_copy(update={"spec": one.spec.told()}) for one in self.analyses)
        return self.model_copy(update={"analyses": tuple(told)})

    def epsilon_at(self, site: str) -> float:
        return significant(epsilon_for(self.rho_at(site), self.delta), 7)

    def rho_at(self, site: str) -> float:
        return sum(analysis.rho for analysis in self.analyses if site in analysis.spec.sites)

    def runs(self, study: str) -> dict[str, Analysis]:
        """By the id of its run. A site knows from this id alone which analysis it is asked for."""
        return {f"{study}-{at}": analysis for at, analysis in enumerate(self.analyses, 1)}

    @model_validator(mode="after")
    def _models_come_first(self) -> Self:
        jobs: dict[str, Job] = {}
        for analysis in self.analyses:
            if analysis.name.casefold() in map(str.casefold, jobs):
                raise ValueError(f"two analyses are named {analysis.name!r}")
            for name in filter(None, (analysis.model, analysis.against)):
                if jobs.get(name) not in ("learn", "formula"):
                    raise ValueError(f"no analysis before {analysis.name!r} learns {name!r}")
            jobs[analysis.name] = analysis.job
        return self
