"""The flow figure: boxes down the criteria, and then a branch for each analysis."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from arguendo.report.drawing import COLOURS, QUIET, Drawing
from arguendo.report.plots import Plot
from arguendo.results import flow
from arguendo_core.rules.wording import visible

_TITLE = "Flow of rows"
_WIDTH, _LINE, _PAD, _GAP = 680, 14, 8, 14
# Left and right edges: of the boxes down the criteria, of those that branch off, and of the rest.
_TRUNK, _BRANCH, _SIDE = (1, 320), (56, 380), (408, 679)
_SPINE = 28
_KEPT, _LOST = "#eaf1f8", "#fff"


def _width(letter: str) -> float:
    """In bold, and erring on the wide side, since the reader's font is not known."""
    if letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF":
        return 11
    if letter in " ijlft.,:()":
        return 3.7
    return 8.6 if letter.isupper() or not letter.isascii() else 6.8


def _wrapped(words: str, room: float) -> list[str]:
    ways = (
        textwrap.wrap(visible(words), most, break_on_hyphens=False) for most in range(64, 0, -2)
    )
    return next(lines for lines in ways if all(sum(map(_width, line)) <= room for line in lines))


@dataclass
class _Box:
    """Its first paragraph is a heading."""

    paragraphs: Sequence[str]
    edges: tuple[int, int]
    fill: str
    top: float = 0

    def __post_init__(self) -> None:
        room = self.edges[1] - self.edges[0] - 2 * _PAD
        self.lines = [
            (line, not at) for at, own in enumerate(self.paragraphs) for line in _wrapped(own, room)
        ]
        self.height = _LINE * len(self.lines) + 2 * _PAD

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def draw(self, drawing: Drawing) -> None:
        left, right = self.edges
        outline = QUIET if self.fill == _LOST else COLOURS[0]
        size = {"x": left, "y": self.top, "width": right - left, "height": self.height}
        drawing.add("rect", rx=4, fill=self.fill, stroke=outline, **size)
        for at, (line, bold) in enumerate(self.lines):
            weight = "bold" if bold else "normal"
            base = self.top + _PAD + _LINE * at + 11
            drawing.text(left + _PAD, base, line, "start", font_weight=weight)


class _Layout:
    """Boxes from the top down, and arrows that each point down or to the right."""

    def __init__(self, cohorts: Sequence[flow.Cohort]) -> None:
        self.boxes: list[_Box] = []
        self.arrows: list[list[tuple[float, float]]] = []
        self.bottom = 1.0 - _GAP
        for cohort in cohorts:
            self._add(cohort)
            self.bottom += _GAP

    def _row(self, *boxes: _Box) -> float:
        """Place them side by side, and give the height of their middle."""
        height = max(box.height for box in boxes)
        middle = self.bottom + _GAP + height / 2
        for box in boxes:
            box.top = middle - box.height / 2
        self.boxes += boxes
        self.bottom = middle + height / 2
        return middle

    def _add(self, cohort: flow.Cohort) -> None:
        self._row(above := _Box(cohort.start, _TRUNK, _KEPT))
        for leaving, remaining in cohort.criteria:
            self.bottom -= _GAP
            middle = self._row(_Box(leaving, _SIDE, _LOST))
            self.bottom -= _GAP
            self._row(below := _Box(remaining, _TRUNK, _KEPT))
            self.arrows.append([(_SPINE, middle), (_SIDE[0], middle)])
            self.arrows.append([(_SPINE, above.bottom), (_SPINE, below.top)])
            above = below
        for leaving, remaining in cohort.uses:
            middle = self._row(_Box(leaving, _BRANCH, _LOST), _Box(remaining, _SIDE, _KEPT))
            self.arrows.append([(_SPINE, above.bottom), (_SPINE, middle), (_BRANCH[0], middle)])
            self.arrows.append([(_BRANCH[1], middle), (_SIDE[0], middle)])


def of(runs: Sequence[flow.Run]) -> Plot:
    """Its description has every box in order, for those who cannot see it."""
    layout = _Layout(flow.of(runs))
    drawing = Drawing(_WIDTH, layout.bottom - _GAP + 1, _TITLE)
    drawing.describe(" ".join(f"{own}." for box in layout.boxes for own in box.paragraphs))
    for arrow in layout.arrows:
        (start, _), (x, y) = arrow[-2:]
        head = [(x - 4, y - 7), (x + 4, y - 7)] if start == x else [(x - 7, y - 4), (x - 7, y + 4)]
        drawing.line(arrow, QUIET)
        drawing.area([(x, y), *head], QUIET, 1)
    for box in layout.boxes:
        box.draw(drawing)
    return Plot("flow", _TITLE, flow.caption(runs), drawing.svg())
