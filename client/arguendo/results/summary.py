"""The closing summary of a run, for someone who has not read the docs."""

import shlex
import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal
from tabulate import tabulate

from arguendo.results import protection, remarks
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.formats.effects import EFFECTS_FILE
from arguendo_core.formats.hazards import ALL_TERMS
from arguendo_core.formats.metrics import FlowStep, Metrics, SiteMetrics
from arguendo_core.model.card import FULL_MODEL_FILE
from arguendo_core.model.scoring import Scores
from arguendo_core.rules.wording import visible
from arguendo_core.settings.strategies import TRAITS

if TYPE_CHECKING:
    from arguendo.results.documents import Documents
    from arguendo.results.tables import ResultTable
    from arguendo_core.formats.validation import CrossValidation, Validation

# Whether a validation is of the same rows as the run's accuracy.
_OWN_ROWS = ("training", "held-out")
# A longer table is left to the report.
_MOST_LINES = 20
_WIDTH = 100
# Or tabulate would rewrite a class called 007, and drop an indent.
AS_WRITTEN: dict[str, Any] = {"disable_numparse": True, "preserve_whitespace": True}


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Plain columns: the first `left` flush left, and the rest flush right.

    A cell may come from another party, and must not get to steer the terminal.
    """
    cells = [list(map(visible, row)) for row in rows]
    sides = ["left" if at < left else "right" for at in range(len(rows[0]))]
    return tabulate(cells, (), "plain", colalign=sides, **AS_WRITTEN)


def _percent(scores: Scores | None, site: SiteMetrics) -> str:
    if scores:
        return f"{scores.accuracy:.1%}"
    if site.rows_total is None or (site.scores and site.scores.rows):
        return "withheld"
    return "too few rows"


def _site_row(name: str, site: SiteMetrics, scored: bool, held_out: bool) -> list[str]:
    rows = "withheld" if site.rows_total is None else f"{site.rows_total:,}"
    row = [name, rows, f"{site.rows_shared:,}", f"{site.rules_sent:,}"]
    row.append(decimal(site.bytes_sent))
    if scored and site.scores:
        row.append(_percent(site.scores.joint, site))
        if held_out:
            row.append(_percent(site.scores.local, site))
    return row


def _sites(metrics: Metrics) -> str:
    held_out = metrics.scored_on == "held-out"
    header = [
        "Site",
        protection.unit(metrics)[1].capitalize(),
        "Rows sent",
        "Rules sent",
        "Bytes sent",
    ]
    scored = not metrics.privacy.epsilon and any(site.scores for site in metrics.sites.values())
    if scored:
        header += ["Accuracy", "Alone"] if held_out else ["Accuracy"]
    rows = (_site_row(name, site, scored, held_out) for name, site in metrics.sites.items())
    return aligned([header, *rows])


def _findings(metrics: Metrics, validation: "Validation | None") -> list[str]:
    from arguendo.report.scores import fair_test, overall  # slow, and `aligned` needs neither

    findings = []
    if (scores := overall(metrics)) and (not validation or validation.scored_on in _OWN_ROWS):
        joint, alone = scores.joint, scores.local
        if alone is not None:
            findings.append(
                f"On rows that took no part in learning, the model is {joint:.1%} accurate. "
                f"The models that the sites learn alone reach {alone:.1%}."
            )
        elif metrics.scored_on == "held-out":
            findings.append(
                f"On rows that took no part in learning, the model is {joint:.1%} accurate."
            )
        else:
            findings.append(
                f"The model is {joint:.1%} accurate on the rows that it learned from. For a fair "
                f"test, add {fair_test(metrics)}."
            )
    if metrics.rows_shared:
        share = metrics.rows_shared / metrics.rows_total
        findings.append(
            f"{metrics.rows_shared:,} of {text.count(metrics.rows_total, 'row')} ({share:.1%}) "
            "went to another site. None went to the coordinator."
        )
    elif metrics.omits_rows:
        findings.append(
            "The sites in the model sent no row, but a site that was left out may have."
        )
    else:
        findings.append("No row left its site.")
    findings.append(f"Protection: {protection.level(metrics)}. {protection.meaning(metrics)}")
    if metrics.privacy.epsilon:
        counted = protection.unit(metrics)[1]
        findings.append(f"Every count and score here is noisy, the number of {counted} too.")
    if metrics.privacy.person and metrics.privacy.counts_people:
        findings.append(protection.counting(metrics.privacy.person))
    if metrics.rows_exposed:
        findings.append(
            f"Rules or figures about less than a minimum group describe "
            f"{text.count(metrics.rows_exposed, 'row')}."
        )
    if metrics.single_row_rules:
        findings.append(
            f"The model has {text.count(metrics.single_row_rules, 'rule')} covering one row only. "
            "Such a rule can give that row away, so guard the model as you would the rows."
        )
    if metrics.contested_rules:
        findings.append(
            f"The model has {text.count(metrics.contested_rules, 'contested rule')}: a site has "
            "rows against such a rule, and none that it may still send."
        )
    return [*findings, *remarks.notes(metrics)]


def _opening(metrics: Metrics, documents: "Documents") -> str:
    sites = text.count(len(metrics.sites), "site")
    # Under noise a description counts the rows again, and more closely.
    total = documents.description.flow.used if documents.description else metrics.rows_total
    rows = f"{text.count(total, *protection.unit(metrics))} at {sites}"
    if metrics.strategy == "describe":
        return f"Described {rows}."
    if metrics.strategy == "validate":
        return f"Validated the model at {sites}."
    terms = max(metrics.terms, metrics.rules)  # the first release's metrics count no terms
    learned = text.count(terms, "rule" if terms == metrics.rules else "term")
    if metrics.details.get("card"):
        learned = f"a card of {text.count(terms, 'condition')}"
    rounds = f"{text.count(metrics.rounds, 'round')} and " if metrics.rounds else ""
    return (
        f"Learned {learned} from {rows}, in {rounds}{metrics.seconds:.1f} s.\n"
        f"Strategy {metrics.strategy}: {TRAITS[metrics.strategy].summary}."
    )


def _flow(metrics: Metrics) -> str:
    """The rows that each criterion leaves."""

    def counted(step: FlowStep) -> str:
        if step.rows is None:
            return "withheld"
        return f"{step.rows:,}" + (f" ± {step.margin:,}" if step.margin else "")

    if not metrics.flow:
        return ""
    read, *steps = metrics.flow
    unit = "People" if metrics.privacy.epsilon and metrics.privacy.person else "Rows"
    left = "; ".join(f"after {step.criterion}: {counted(step)}" for step in steps)
    return filled([f"{unit} read: {counted(read)}. Left {left}."], "")


def _table(table: "ResultTable") -> str:
    """In as few parts as fit the terminal."""
    for columns in range(len(table.header) - 1, 0, -1):
        parts = [aligned([part.header, *part.rows]) for part in table.in_parts(columns)]
        if max(len(part.partition("\n")[0]) for part in parts) <= _WIDTH:
            break
    if "* Some" in table.note:
        parts[-1] += "\n* Some sites withheld their part."
    if (at := table.note.find("Not given")) >= 0:
        parts[-1] += "\n" + filled([table.note[at:]], "")
    if table.footnotes:
        parts.append(filled(table.footnotes, ""))
    return "\n\n".join(parts)


def filled(sentences: Sequence[str], mark: str = "- ") -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, _WIDTH)
    wrapper = textwrap.TextWrapper(width, mark, "  " if mark else "", break_on_hyphens=False)
    return "\n".join(wrapper.fill(visible(sentence)) for sentence in sentences)


def _recurrence(folds: "CrossValidation", model_path: Path) -> str:
    """The folds are compared by column for slopes, and one column may have several."""
    from arguendo_core.formats import model_file  # slow to import

    model = model_file.load(model_path)
    if model.formula:  # every fold has its terms
        return ""
    # The model's terms are listed as it has them: each column with slopes, and then its rules.
    sizes = chain(Counter(term.column for term in model.linear).values(), repeat(1))
    own = zip((term for term in folds.terms if term.in_model), sizes, strict=False)
    always = sum(size for term, size in own if term.same == folds.folds)
    return f"Of {text.count(model.terms, 'term')}, {always} recurred in every fold."


def _figures(metrics: Metrics, documents: "Documents", folder: Path) -> list[str]:
    """Discrimination and calibration or Table 1, as far as they suit a terminal."""
    tables, validation = documents.tables, documents.validation
    if description := documents.description:
        differences = filled(description.differences)
        return [_table(tables["by-outcome"]), differences and f"The sites differ:\n{differences}"]
    if validation is None:
        return [_sites(metrics)]
    own_rows = validation.scored_on in _OWN_ROWS
    names = ["performance", "comparison", "thresholds", "classes"]
    names += ["subgroups", "comparison-subgroups"]
    if not own_rows and len(metrics.sites) > 1:
        names += ["sites", "between-sites"]
    shown = [tables[name] for name in names if name in tables]
    blocks = [_table(table) for table in shown if len(table.rows) <= _MOST_LINES]
    if (folds := validation.cross_validation) and metrics.terms:
        blocks.append(_recurrence(folds, folder / next(iter(metrics.models.values()))))
    return [filled([documents.headline], ""), *blocks, _sites(metrics) if own_rows else ""]


def _hazards(table: "ResultTable | None", of_card: bool) -> str:
    """Of a long check of proportional hazards, only the overall tests."""
    if table and len(table.rows) > _MOST_LINES:
        overall = (row for row in table.rows if row[0].strip() == ALL_TERMS or not row[1])
        table = replace(table, rows=[*overall])
    whose = " of the full model" if of_card else ""
    return f"{table.title}{whose}:\n{_table(table)}" if table else ""


def _effects(folder: Path, metrics: Metrics) -> list[str]:
    """A card, or the adjusted effects of a model that was named: what the run was for."""
    from arguendo.results.manuscript import Manuscript  # slow to import

    paths = [folder / name for name in ("metrics.json", EFFECTS_FILE, *metrics.models.values())]
    if metrics.strategy != "sealed" or not paths[-1].is_file():
        return []
    manuscript = Manuscript({path.name: path.read_bytes() for path in paths if path.is_file()})
    tables = manuscript.adjusted if manuscript.model and not manuscript.model.optimistic else []
    if sum(len(table.rows) for table in tables) > 3 * _MOST_LINES:
        return []
    tables += manuscript.card
    return [f"{visible(table.title)}\n{_table(table)}" for table in tables]


def summary(metrics: Metrics, folder: Path) -> str:
    """`folder` is where the run's files have been saved."""
    from arguendo.results.documents import Documents  # slow to import

    documents = Documents.saved_in(folder)
    where = [["Report:", str(folder / "report.html")]]
    if metrics.models and metrics.strategy != "validate":
        models = sorted(set(metrics.models.values()))
        others = f"   (one of {len(models)} models)" if len(models) > 1 else ""
        show = f"arguendo show {shlex.quote(str(folder / models[0]))}{others}"
        where = [["Rules:", show], *where, ["Metrics:", str(folder / "metrics.json")]]
        where.insert(2, ["Tables:", str(folder / "table-*.csv")])
    else:
        name = "validation.json" if metrics.models else "description.json"
        where.append(["Figures:", str(folder / name)])
    blocks = [
        made_up.NOTICE if metrics.made_up else "",
        _opening(metrics, documents),
        _flow(metrics),
        *_effects(folder, metrics),
        *_figures(metrics, documents, folder),
        _hazards(documents.tables.get("proportional-hazards"), (folder / FULL_MODEL_FILE).exists()),
        filled(_findings(metrics, documents.validation)),
        filled(remarks.warnings(metrics), remarks.MARK),
        aligned(where, left=2),
    ]
    return "\n\n".join(filter(None, blocks))
