"""The tables and curves of a run's model, for a manuscript."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from arguendo.models import notes, points_card
from arguendo.results import card_tables, equation_tables, footnotes
from arguendo.results.effect_tables import EffectTables
from arguendo.results.sheets import HEADERS, Record, Sheet
from arguendo.results.tables import ResultTable
from arguendo_core.data import made_up
from arguendo_core.formats import model_file
from arguendo_core.formats.effects import EFFECTS_FILE, Effects
from arguendo_core.formats.metrics import Metrics
from arguendo_core.rules.wording import describe_body

_CURVE = re.compile(r"figure-curve-[0-9]+\.svg")
_OUR_DRAWING = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 330 '


def is_part(path: Path) -> bool:
    """Whether a file is a manuscript's, by its name and by how it starts."""
    starts = {f"table-{name}.csv": Sheet(name, ()).csv() for name in HEADERS}
    start = _OUR_DRAWING if _CURVE.fullmatch(path.name) else starts.get(path.name)
    return start is not None and path.is_file() and path.read_bytes().startswith(start)


def _with_notes(sheets: list[Sheet], told: Mapping[str, list[str]]) -> list[Sheet]:
    last = Sheet("notes", [{"table": name, "note": n} for name, own in told.items() for n in own])
    return [sheet for sheet in (*sheets, last) if sheet.records]


class Manuscript:
    """Of a run's files, by name. A job that learns nothing has none of its tables.

    A model without weights has no effects or equation, and gives the table of its rules.
    """

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._metrics = metrics = Metrics.model_validate_json(files["metrics.json"])
        names = () if metrics.strategy == "validate" else dict.fromkeys(metrics.models.values())
        self._models = {name: model_file.loads(files[name], name) for name in names}
        self.model = next((model for model in self._models.values() if model.weighted), None)
        self._parts: list[EffectTables] = []
        if self.model and not self.model.card and any(part.terms for part in self.model.every_part):
            found = files.get(EFFECTS_FILE)
            first = EffectTables(self.model, Effects.model_validate_json(found) if found else None)
            self._parts = [first, *(EffectTables(p, None) for p in self.model.parts if p.terms)]

    @property
    def card(self) -> list[ResultTable]:
        """If the model is a card of points, its tables, which take the place of the effects."""
        return card_tables.printed(self.model)

    @cached_property
    def effects(self) -> list[ResultTable]:
        """As they are printed: one for each cause, and for each class but the reference."""
        tables = (table for part in self._parts for table in part.printed())
        return [replace(t, name=f"effects-{at}") for at, t in enumerate(tables, 1)]

    @property
    def adjusted(self) -> list[ResultTable]:
        """Those tables, narrow enough for a terminal."""
        return [table for part in self._parts for table in part.printed(brief=True)]

    @cached_property
    def footnotes(self) -> list[str]:
        if self.model and self.model.card:
            return [*points_card.legend(self.model)]
        return list(footnotes.of_effects(self._parts, self._metrics)) if self._parts else []

    @property
    def errors(self) -> list[str]:
        """Those of the footnotes that say how the intervals were made."""
        first = self._parts[:1]
        return [n for p in first for n in (*footnotes.of_errors(p), *notes.intervals(p.model))]

    @property
    def separates(self) -> bool:
        """Whether any term separates the outcomes."""
        return any(r.separates for part in self._parts for b in part.blocks for r in b.rows)

    @property
    def equation_notes(self) -> list[str]:
        return [*footnotes.of_equation(self.model)] if self.model else []

    @cached_property
    def sheets(self) -> list[Sheet]:
        told = {"all": [made_up.NOTICE]} if self._metrics.made_up and self._models else {}
        if not self.model:
            return _with_notes([Sheet("rules", [*self._rules()])], told)
        told["risks" if self.model.card else "effects"] = self.footnotes
        told["equation"] = self.equation_notes
        if self.model.family.baseline_times:
            told["baseline"] = [*footnotes.of_baseline(self.model)]
        sheets = [
            *card_tables.sheets(self.model),
            Sheet("effects", [record for part in self._parts for record in part.records()]),
            Sheet("equation", [*equation_tables.equation(self.model)]),
            Sheet("baseline", [*equation_tables.baseline(self.model)]),
        ]
        return _with_notes(sheets, told)

    def _rules(self) -> Iterator[Record]:
        for name, model in self._models.items():
            for number, rated in enumerate(model.rules, 1):
                counts = {n: getattr(rated, n) for n in ("support", "correct", "precision")}
                yield {
                    "model": name,
                    "rule": number,
                    "conditions": describe_body(rated.rule.body, model.schema),
                    "class": rated.rule.label,
                    **(counts if rated.support else {}),
                }
            yield {"model": name, "conditions": "no rule matches", "class": model.default}

    def files(self) -> dict[str, bytes]:
        from arguendo.report import curves, drawing

        plots = curves.of(self.model) if self.model else []
        return {f"table-{sheet.name}.csv": sheet.csv() for sheet in self.sheets} | {
            f"figure-{plot.name}.svg": drawing.stamped(plot.svg, self._metrics.made_up)
            for plot in plots
        }
