"""The `arguendo` command, in this process or in one of its own."""

import subprocess
import sys

from click.testing import CliRunner

from arguendo.cli import cli

COMMAND = [sys.executable, "-m", "arguendo"]


def invoke(*arguments, **options):
    """Quick. Gives `exit_code`, `stdout` and `stderr`; an uncaught exception is raised."""
    return CliRunner().invoke(cli, [str(a) for a in arguments], catch_exceptions=False, **options)


def execute(*arguments, timeout=300, **options):
    """A real process. Gives `returncode`, `stdout` and `stderr`."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
