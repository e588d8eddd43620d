"""A scorecard, and one row's way through it, as lines of text."""

from collections.abc import Iterator, Sequence

from arguendo.models import notes
from arguendo.models.column_card import Line
from arguendo.models.effects import percent
from arguendo.models.lines import labelled, wrapped
from arguendo.models.scorecard import Scorecard
from arguendo_core.data.table import Table
from arguendo_core.families.base import COVERAGE


def scorecard_lines(card: Scorecard, width: int | None) -> Iterator[str]:
    yield from wrapped(notes.reference(card), width)
    for part in card, *card.parts:
        if part is not card:
            yield ""
            yield from wrapped(notes.part_heading(part.model), width)
        if rows := table_rows(part):
            yield ""
            yield from labelled(rows, width)
    if paragraphs := [*notes.cautions(card), *notes.legend(card)]:
        yield ""
        for paragraph in paragraphs:
            yield from wrapped(paragraph, width)


def table_rows(card: Scorecard) -> list[Sequence[str]]:
    """Headings, which come first or start with `No.`, and lines. An empty row ends a column's."""
    scale = card.scale

    def row(line: Line, label: str) -> list[str]:
        share = card.share(line)
        return [
            ",".join(map(str, line.numbers)) if len(line.numbers) < 3 else "...",
            label,
            scale.words(line.effect, line.until) if line.effect else "reference",
            scale.interval(line.effect) if line.effect else "",
            card.rows(line),
            "" if share is None else percent(share),
        ]

    blocks = [[row(line, c.worded(line)) for line in c.lines] for c in card.blocks]
    joint = [row(line, f"IF {line.label}") for line in card.joint]
    filled = [row for block in (*blocks, joint) for row in block]
    kept = [at for at in range(6) if at < 3 or any(row[at] for row in filled)]
    titles = [
        scale.heading,
        f"{COVERAGE:.0%} interval",
        card.unit.capitalize(),
        scale.event,
    ]
    rows: list[Sequence[str]] = []
    if blocks:
        rows.append(["No." if card.cards else "", "One column at a time", *titles])
        rows += [row for block in blocks for row in (*block, ())]
    if joint:
        rows += [["No.", "Rules that join columns", *titles], *joint, ()]
    return [row and [row[at] for at in kept] for row in rows[:-1]]


def contributions(
    card: Scorecard, one: Table, width: int | None, times: Sequence[float] = ()
) -> Iterator[str]:
    """How the terms take a table's only row from the reference case to its prediction."""
    model, scale, words = card.model, card.scale, card.model.words
    if not model.terms:
        yield from wrapped(notes.reference(card, times), width)
        return

    def value(name: str) -> str:
        return f"{words.name(name)} is {words.cell(name, one.columns[name])}"

    steps = [
        ("", value(c.column.name), scale.effect(c.scores(one.columns[c.column.name])[:, 0]))
        for c in card.cards
    ]
    steps += [
        (str(line.numbers[0]), f"IF {line.label}", line.effect)
        for line in card.joint
        if line.effect and line.body and line.body.covers(one)
    ]
    steps += [("", *own) for own in (card.formula.steps(one) if card.formula else ())]
    steps.sort(key=lambda step: -step[2].size)
    scores = model.scores(one)[:, 0]
    start = scale.level(card.start, card.reference, times)
    if model.family.baseline_times and (ratio := scale.number(card.start[0])) not in ("1", "1.000"):
        start += f", and a hazard ratio of {ratio} against the baseline"
    yield from wrapped(f"The reference case{notes.case(card)} starts with {start}.", width)
    yield ""
    yield from labelled(
        [
            ["No." if any(number for number, _, _ in steps) else "", "In this row", scale.heading],
            *([number, label, scale.words(effect)] for number, label, effect in steps),
            ["", "All together", scale.words(scale.effect(scores - card.start))],
        ],
        width,
    )
    yield ""
    yield from wrapped(f"So this row has {scale.level(scores, one, times)}.", width)
    if others := sorted(model.tested_columns() - {c.name for c in card.blocks}):
        yield from wrapped(f"Its other values: {'; '.join(map(value, others))}.", width)
