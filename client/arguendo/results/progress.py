"""Live progress, on stderr and only where that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from arguendo_core import text
from arguendo_core.formats.metrics import Progress


def headline(progress: Progress) -> str:
    # Sites propose only rules. What the coordinator fits may be slopes too.
    noun = "rule" if any(site.rules for site in progress.sites.values()) else "term"
    rules, rows = text.count(progress.rules, noun), text.count(progress.rows_shared, "row")
    return f"Round {progress.round:,}: {rules} accepted, {rows} sent"


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    latest = Progress()
    spinner = Spinner("line")

    def view() -> RenderableType:
        progress = latest
        spinner.update(text=headline(progress) if progress.round else "The sites are at work")
        table = Table("Site", "Rules accepted", "Rows sent", box=None)
        for column in table.columns[1:]:
            column.justify = "right"
        for name, site in progress.sites.items():
            table.add_row(Text(name), f"{site.rules:,}", f"{site.rows_shared:,}")
        by_site = any(site.rules or site.rows_shared for site in progress.sites.values())
        return Group(spinner, table) if by_site else spinner

    def update(progress: Progress) -> None:
        nonlocal latest
        latest = progress

    console = Console(stderr=True)
    if not console.is_terminal:
        yield update
        return
    with Live(console=console, get_renderable=view, transient=True, refresh_per_second=5):
        yield update
