"""The closing summary of a run, for someone who has not read the docs."""

import shlex
import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.filesize import decimal
from tabulate import tabulate

from arguendo.results import protection
from arguendo_core import text
from arguendo_core.formats.metrics import Metrics, SiteMetrics
from arguendo_core.model.scoring import Scores
from arguendo_core.rules.wording import visible
from arguendo_core.settings.strategies import STRATEGIES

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
    return "withheld" if site.rows_total is None else "too few rows"


def _site_row(name: str, site: SiteMetrics, held_out: bool) -> list[str]:
    rows = "withheld" if site.rows_total is None else f"{site.rows_total:,}"
    row = [name, rows, f"{site.rows_shared:,}", f"{site.rules_sent:,}"]
    row.append(decimal(site.bytes_sent))
    if site.scores:
        row.append(_percent(site.scores.joint, site))
        row += [_percent(site.scores.local, site)] * held_out
    return row


def _sites(metrics: Metrics) -> str:
    held_out = metrics.scored_on == "held-out"
    header = ["Site", "Rows", "Rows sent", "Rules sent", "Bytes sent"]
    if any(site.scores for site in metrics.sites.values()):
        header += ["Accuracy", "Alone"] if held_out else ["Accuracy"]
    return aligned([header, *(_site_row(n, site, held_out) for n, site in metrics.sites.items())])


def _findings(metrics: Metrics) -> list[str]:
    from arguendo.report.scores import overall  # slow to import, and `aligned` needs none of it

    findings = []
    if scores := overall(metrics):
        joint, alone = scores.joint, scores.local
        if alone is not None:
            findings.append(
                f"On rows that took no part in learning, the model is {joint:.1%} accurate. "
                f"The models that the sites learn alone reach {alone:.1%}."
            )
        else:
            findings.append(
                f"The model is {joint:.1%} accurate on the rows that it learned from. For a fair "
                "test, and to see whether joining helped each site, add --holdout 0.2."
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
    privacy = metrics.privacy
    findings.append(f"Protection: {protection.level(privacy)}. {protection.meaning(privacy)}")
    if privacy.epsilon:
        findings.append("Every count and score here is noisy, the number of rows too.")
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
    return [*findings, *metrics.notes]


def summary(metrics: Metrics, folder: Path) -> str:
    # The first release's metrics count no terms.
    terms = max(metrics.terms, metrics.rules)
    learned = text.count(terms, "rule" if terms == metrics.rules else "term")
    opening = (
        f"Learned {learned} from {text.count(metrics.rows_total, 'row')} "
        f"at {text.count(len(metrics.sites), 'site')}, in {text.count(metrics.rounds, 'round')} "
        f"and {metrics.seconds:.1f} s.\n"
        f"Strategy {metrics.strategy}: {STRATEGIES[metrics.strategy].summary}."
    )
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    findings = "\n".join(
        textwrap.fill(
            finding, width, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )
        for finding in _findings(metrics)
    )
    models = sorted(set(metrics.models.values()))
    others = f"   (one of {len(models)} models)" if len(models) > 1 else ""
    where = [
        ["Rules:", f"arguendo show {shlex.quote(str(folder / models[0]))}{others}"],
        ["Report:", str(folder / "report.html")],
        ["Metrics:", str(folder / "metrics.json")],
    ]
    return "\n\n".join([opening, _sites(metrics), findings, aligned(where, left=2)])
