"""A study's plan, as the sites are sent it and their owners approve it."""

import hashlib
import json
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import rho_for

MOST_ANALYSES = 32
Job = Literal["describe", "learn", "formula", "validate", "compare"]


class Analysis(BaseModel):
    """One run of a study. Its `spec` is whole, but for the files of the models that it is about."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # It names a folder, too.
    name: str = Field(pattern=r"^\w[\w-]{0,39}$")
    spec: RunSpec
    # The earlier analyses whose models it validates, and compares with.
    model: str | None = None
    against: str | None = None

    @property
    def job(self) -> Job:
        """It follows from the settings, so that no plan can call a search a formula."""
        if self.spec.strategy == "describe":
            return "describe"
        if self.spec.strategy == "validate":
            return "compare" if self.against or self.spec.against_column else "validate"
        return "formula" if self.spec.formula else "learn"

    @property
    def rho(self) -> float:
        """What it costs each of its sites. Exact sums are beyond any budget, and count as 0."""
        spec = self.spec
        return rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA) if spec.epsilon else 0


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
        content = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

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
