"""A plan as its author wrote it. Its keys are the names of the commands' options."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from arguendo_core import text
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.families.base import SETTINGS
from arguendo_core.host import files
from arguendo_core.host.document import Document, Keys
from arguendo_core.reading.opening import ANALYSES, schema_in, schema_source
from arguendo_core.settings.guidance import Names
from arguendo_core.settings.plan import MOST_ANALYSES, AnalysisName, Job

MOST_CHARACTERS = 200_000

_OUTCOME = ("target", "outcome", *SETTINGS)
_SCORING = ("person", "weights", "at", "subgroups")
_MODEL = ("sorts", "missing", "balance", "site_effects")
_FIT = (*_OUTCOME, *_SCORING, *_MODEL, "points", "holdout", "validate", "seed")
_VALIDATION = (*_SCORING, "model", "threshold", "positive")
# What each job takes. At the top of a plan, an option holds for every job that takes it.
OPTIONS: dict[Job, tuple[str, ...]] = {
    "describe": (*_OUTCOME, "person", "sorts"),
    "learn": (*_FIT, "max_rules", "max_conditions", "rules_only", "guidance"),
    "formula": (*_FIT, "formula"),
    "validate": _VALIDATION,
    "compare": (*_VALIDATION, "against", "against_column", "column_holds"),
}
# The options whose fields in `RunSpec` have other names.
FIELDS = {"validate": "validation", "threshold": "thresholds"}
_ANY_OPTION = {key for keys in OPTIONS.values() for key in keys}
_NOT_OF_PLANS = {
    "strategy": "a plan always uses sealed",
    "min_group": "it is a site's own policy. On files, give --min-group",
}

_Label = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]
_Risks = Annotated[list[float], BeforeValidator(lambda v: [v] if isinstance(v, Real | str) else v)]


class _Section(BaseModel):
    """The options that a plan reads by itself. `RunSpec` checks the rest."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    sites: Names = Field((), min_length=1)
    formula: str | None = None
    cause: _Label | None = None
    positive: _Label | None = None
    threshold: _Risks | None = None
    model: str | Path | None = None
    against: str | Path | None = None
    sorts: Path | None = None

    @property
    def options(self) -> dict[str, Any]:
        given = self.model_dump(exclude_none=True)
        return {key: value for key, value in given.items() if key in _ANY_OPTION}


class Entry(_Section):
    """One analysis."""

    name: AnalysisName
    job: Job
    share: float | None = Field(None, gt=0, le=1e6, strict=True)


class Top(_Section):
    """What holds for the whole study."""

    version: Literal[1] = 1
    title: str = Field(min_length=1, max_length=200)
    exact: bool = Field(False, strict=True)
    epsilon: float | None = Field(None, strict=True)
    delta: float | None = Field(None, strict=True)


@dataclass(frozen=True)
class PlanFile:
    """Paths in it lead from `folder`."""

    document: Document
    folder: Path
    top: Top
    schema: StudySchema
    entries: tuple[Entry, ...]

    @property
    def sites(self) -> tuple[str, ...]:
        """Those that it names."""
        return tuple(dict.fromkeys(s for part in (self.top, *self.entries) for s in part.sites))

    @property
    def lists_every_site(self) -> bool:
        return bool(self.top.sites) or all(entry.sites for entry in self.entries)

    def options_of(self, entry: Entry) -> dict[str, Any]:
        """An analysis's own options, and those at the top that its job takes."""
        shared = {key: own for key, own in self.top.options.items() if key in OPTIONS[entry.job]}
        return shared | entry.options

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Puts an error at its expression's line, or at that of the first setting it mentions."""
        try:
            yield
        except InputError as error:
            if keys := _needing(str(error), self.schema):
                document, place = schema_source(self.document, self.folder)
                raise document.error((*place, *keys), str(error)) from None
            if not isinstance(error, AnalysisError):
                raise
            at, entry = next(one for one in enumerate(self.entries) if one[1].name == error.name)
            sites = entry.sites or self.top.sites
            given = self.options_of(entry) | ({"sites": sites} if sites else {})
            key = _mentioned(str(error.__cause__), given)
            shared = key and key not in entry.model_fields_set
            raise self.document.error(
                (key,) if shared else (ANALYSES, at, key), str(error)
            ) from None


def _as_key(flag: re.Match[str]) -> str:
    """A command's option, as a plan has it."""
    key = flag[1].replace("-", "_")
    return key if key in _ANY_OPTION else flag[0]


class AnalysisError(InputError):
    def __init__(self, name: str, cause: InputError) -> None:
        super().__init__(f"analysis {name!r}: {re.sub(r'--([a-z-]+)', _as_key, str(cause))}")
        self.name = name


@contextmanager
def about(analysis: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise AnalysisError(analysis, error) from error


def _needing(message: str, schema: StudySchema) -> Keys:
    """The keys of the first expression that reads a column which the message says is absent."""
    if not (absent := re.search(r"has no column '(.*?)'.*It is read for", message)):
        return ()
    written = schema.expressions.items()
    return next((keys for keys, tree in written if schema.is_any(absent[1], *tree.columns)), ())


def _mentioned(message: str, settings: Mapping[str, Any]) -> str:
    """The key that a message names first, by itself or by its value. Empty if it names none."""
    signs = {sign: key for key in settings for sign in (key, key.replace("_", "-"))}
    signs |= {field: key for key, field in FIELDS.items() if key in settings}
    signs |= {repr(value): key for key, value in settings.items() if isinstance(value, str)}
    signs.pop("model", None)  # it is also a word of most messages
    words = re.findall(r"'[^']*'|\w[\w-]*", message)
    return next((signs[word] for word in words if word in signs), "")


def is_plan(path: Path) -> bool:
    """Whether a file that is given as a study schema is a whole plan."""
    return ANALYSES in files.read_toml(path)


def read_plan(source: str | os.PathLike[str] | Mapping[str, Any]) -> PlanFile:
    """From a TOML file, or from the same settings as a mapping."""
    if isinstance(source, Mapping):
        document, folder = Document(source, "plan"), Path()
    else:
        path = Path(source)
        if len(files.read_text(path)) > MOST_CHARACTERS:
            raise InputError(f"{path} has more than {MOST_CHARACTERS:,} characters. Is it a plan?")
        document, folder = Document.read(path), path.parent
    _check_keys(document, (), document.values, {*Top.model_fields, "schema", ANALYSES})
    listed = document.values.get(ANALYSES)
    if not (listed and isinstance(listed, list)):
        raise document.error(
            (ANALYSES,), f"start each analysis with [[{ANALYSES}]], and give it a name and a job."
        )
    if len(listed) > MOST_ANALYSES:
        raise document.error(
            (ANALYSES, MOST_ANALYSES), f"a plan has at most {MOST_ANALYSES} analyses."
        )
    top = document.validated(Top)
    entries = tuple(_entry(document, at) for at in range(len(listed)))
    for at, entry in enumerate(entries):
        if entry.name.casefold() in (earlier.name.casefold() for earlier in entries[:at]):
            message = f"two analyses are named {entry.name!r}. Give each a name of its own."
            raise document.error((ANALYSES, at, "name"), message)
    for key in top.options:
        if not any(key in OPTIONS[entry.job] for entry in entries):
            raise document.error((key,), f"{key} goes with {_jobs(key)}, and the plan has none.")
    if top.exact and top.epsilon is not None:
        raise document.error(("exact",), "exact asks for no noise, and epsilon for it. Keep one.")
    return PlanFile(document, folder, top, schema_in(document, folder), entries)


def _entry(document: Document, at: int) -> Entry:
    if isinstance(values := document.values[ANALYSES][at], Mapping):
        _check_keys(document, (ANALYSES, at), values, Entry.model_fields)
    entry = document.validated(Entry, ANALYSES, at)
    for key in entry.options:
        if key not in OPTIONS[entry.job]:
            raise document.error(
                (ANALYSES, at, key),
                f"analysis {entry.name!r}: {key} goes with {_jobs(key)}, not with {entry.job}.",
            )
    return entry


def _jobs(key: str) -> str:
    return "the job " + " or ".join(job for job, keys in OPTIONS.items() if key in keys)


def _check_keys(
    document: Document, place: Keys, keys: Collection[Any], own: Collection[str]
) -> None:
    known = sorted({*own, *_ANY_OPTION})
    for key in keys:
        if key in known:
            continue
        close = get_close_matches(text.key(str(key)), known, 1, cutoff=0.7)
        if key in _NOT_OF_PLANS:
            advice = f"Leave it out: {_NOT_OF_PLANS[key]}."
        elif key in Top.model_fields or key == "schema":
            advice = f"It is the whole study's: move it above the first [[{ANALYSES}]] or [schema]."
        elif key in StudySchema.model_fields:
            advice = "It belongs under [schema], as in [schema.columns.age]."
        elif close:
            advice = f"Did you mean {close[0]!r}?"
        else:
            others = ", ".join(sorted({*own} - _ANY_OPTION))
            advice = f"Besides the options of `arguendo run` and `validate`, there are {others}."
        raise document.error((*place, key), f"there is no setting {key!r} here. {advice}")
