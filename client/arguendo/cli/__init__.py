"""The `arguendo` command."""

import logging
import os
import signal
import sys
from importlib import import_module

import click

from arguendo_core import __version__
from arguendo_core.errors import OUT_OF_MEMORY, ArguendoError, InputError

# Command name: its module here. A module imports its heavy libraries inside the command.
_SECTIONS = {
    "Try it": {"demo": "demo"},
    "Prepare tables": {"schema": "tables", "split": "tables", "describe": "jobs"},
    "Set up a study's sites": {"init": "lead", "invite": "lead", "join": "join"},
    "Run a whole study": {"dummy": "dummy", "study": "study"},
    "Learn a model": {"run": "run", "submit": "drive", "refit": "refit"},
    "Check a model": {"show": "models", "evaluate": "models", "validate": "jobs"},
    "Use a model": {"predict": "models", "export": "export"},
    "Follow a deployment's runs": dict.fromkeys(
        ("sites", "status", "fetch", "cancel", "prune"), "drive"
    ),
    "Look after a site or a coordinator": {
        "console": "steward",
        "agent": "serve",
        "coordinator": "serve",
        "ca": "ca",
        "preflight": "site",
        "partners": "partners",
        "approve": "approve",
        "pause": "steward",
        "ledger": "site",
        "health": "health",
    },
    "Study other strategies": {"experiment": "experiment", "generalize": "generalize"},
}
_COMMANDS = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"{__name__}.{_COMMANDS[cmd_name]}")
        commands = (item for item in vars(module).values() if isinstance(item, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{n:11}", c.get_short_help_str(64)) for n, c in commands.items() if c]
                )

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except ArguendoError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Learn a readable model, or run a whole study, on tables that may not be pooled.

    \b
    Examples:
      arguendo demo
      arguendo run north.csv south.csv --target outcome --out result/
      arguendo show result/model.json
      arguendo predict result/model.json new-patients.csv
      arguendo study plan.toml north.csv south.csv --out study/
    """


def main() -> None:
    # gRPC's own log lines would come between ours, and say the same less clearly.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    logging.basicConfig(format="Note: %(message)s", stream=sys.stderr)
    # A plain `kill` unwinds as Ctrl-C does, so that child processes and drafts are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.stdout is None:  # it was closed, so writing a result has to fail
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    try:
        cli()
    except (OSError, MemoryError) as error:
        click.echo(f"Error: {_fault_of_the_machine(error)}", err=True)
        sys.stdout = None  # or Python would try to flush it again on leaving
        sys.exit(1)


def _fault_of_the_machine(error: OSError | MemoryError) -> str:
    if isinstance(error, MemoryError):
        return f"this machine {OUT_OF_MEMORY}."
    if error.filename is not None:
        return f"cannot use {error.filename}: {error.strerror}."
    return f"cannot read the input or write the result: {error.strerror or error}."
