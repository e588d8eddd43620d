"""Help that lists a command's options by task."""

import click

from arguendo_core.settings.strategies import STRATEGIES

# By the names of the parameters. One that is in no section comes first, as the command's own.
_SECTIONS = {
    "The study": (
        "target",
        "outcome",
        "event",
        "cause",
        "entry",
        "exposure",
        "schema",
        "sorts",
        "out",
    ),
    "The rows": ("person", "weights"),
    "Privacy": ("epsilon", "delta", "exact", "min_group", "dry_run"),
    "The model": (
        *("formula", "missing", "points"),
        *("max_rules", "max_conditions", "rules_only", "balance", "site_effects", "guidance"),
        "seed",
    ),
    "Testing the model": ("holdout", "validation", "subgroups", "at"),
    "Where it runs": (
        *("config", "sites", "quorum", "coordinator", "insecure_plaintext", "in_process"),
    ),
    "Other strategies": ("strategy", "learner", "hub"),
}


class Sectioned(click.Command):
    """A command whose options are too many for one list."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        records = {o.name: record for o in options if (record := o.get_help_record(ctx))}
        sections = {
            title: [records.pop(name) for name in names if name in records]
            for title, names in _SECTIONS.items()
        }
        for title, rows in {"Options": list(records.values()), **sections}.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=24)
        if any(option.name == "strategy" for option in options):
            formatter.write_paragraph()
            with formatter.indentation(), formatter.indentation():
                formatter.write_dl([(name, t.summary) for name, t in STRATEGIES.items()])
