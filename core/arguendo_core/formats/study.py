"""study.json: a study's plan, and how it was carried out."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from arguendo_core import __version__
from arguendo_core.settings.plan import Plan

STUDY_FILE = "study.json"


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


def files_of(analysis: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """One analysis's files by their own names, from the study's by their paths."""
    folder = f"{analysis}/"
    return {path.removeprefix(folder): files[path] for path in files if path.startswith(folder)}
