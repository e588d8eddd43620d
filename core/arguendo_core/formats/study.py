"""study.json, and a study's own metrics.json: its plan, and how it was carried out."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel

from arguendo_core import __version__
from arguendo_core.formats.metrics import Metrics
from arguendo_core.settings.plan import Job, Plan

STUDY_FILE = "study.json"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class StudyRecord(BaseModel):
    """The files of each analysis lie beside it, in a folder of that name."""

    format: Literal["arguendo-study"] = "arguendo-study"
    version: Literal[1] = 1
    id: str
    plan: Plan
    # Whether each table stayed with its own site's agent, or one person held them all.
    deployed: bool
    # The sites whose owners approved this plan. The others' policies allowed it as it was.
    approved_by: tuple[str, ...] = ()
    # ISO 8601, in UTC. A study that has not ended has no end.
    started: str
    ended: str = ""
    software: str = __version__

    @classmethod
    def new(cls, plan: Plan, deployed: bool) -> Self:
        return cls(id=secrets.token_hex(6), plan=plan, deployed=deployed, started=now())

    def dumps(self) -> bytes:
        return (self.model_dump_json(indent=2) + "\n").encode()


class Traffic(BaseModel):
    """`bytes_sent` are those that the sites sent."""

    rows_shared: int
    bytes_sent: int
    coordinator_bytes_sent: int
    round_trips: int


class AnalysisMetrics(Traffic):
    """Its own metrics.json has the rest. `epsilon` is its bound if it stood alone."""

    job: Job
    sites: tuple[str, ...]
    epsilon: float | None


class StudyPrivacy(BaseModel):
    """The bound of all the analyses together. Exact sums have none."""

    epsilon: float | None = None
    delta: float | None = None
    person: str | None = None
    epsilon_by_site: dict[str, float] = {}


class StudyMetrics(Traffic):
    """The totals of a study's analyses."""

    format: Literal["arguendo-study-metrics"] = "arguendo-study-metrics"
    version: Literal[1] = 1
    study: str
    digest: str
    made_up: bool
    privacy: StudyPrivacy
    analyses: dict[str, AnalysisMetrics]

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        """From the files of a study that has ended, by their paths."""
        record = StudyRecord.model_validate_json(files[STUDY_FILE])
        plan, privacy = record.plan, StudyPrivacy()
        runs = [Metrics.model_validate_json(files[f"{a.name}/metrics.json"]) for a in plan.analyses]
        if plan.epsilon:
            costs = {site: plan.epsilon_at(site) for site in plan.sites}
            privacy = StudyPrivacy(
                epsilon=plan.epsilon, delta=plan.delta, person=plan.person, epsilon_by_site=costs
            )
        return cls(
            **{name: sum(getattr(run, name) for run in runs) for name in Traffic.model_fields},
            study=record.id,
            digest=plan.digest,
            made_up=any(run.made_up for run in runs),
            privacy=privacy,
            analyses={
                analysis.name: AnalysisMetrics(
                    **run.model_dump(include=set(Traffic.model_fields)),
                    job=analysis.job,
                    sites=analysis.spec.sites,
                    epsilon=analysis.spec.epsilon,
                )
                for analysis, run in zip(plan.analyses, runs, strict=True)
            },
        )


def files_of(analysis: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """One analysis's files by their own names, from the study's by their paths."""
    folder = f"{analysis}/"
    return {path.removeprefix(folder): files[path] for path in files if path.startswith(folder)}
