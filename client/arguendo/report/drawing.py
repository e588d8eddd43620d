"""Plots as SVG that stands alone, so that the page and a manuscript show the same file."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from arguendo_core.arrays import significant
from arguendo_core.rules.wording import visible

INK, QUIET, FAINT = "#1b2733", "#566573", "#e3e8ed"
# Apart for colour-blind readers too, and the first is dark enough for print in grey.
COLOURS = ("#1c5a96", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


class Drawing:
    def __init__(self, width: float, height: float, title: str) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._root.attrib |= {
            "viewBox": f"0 0 {width:g} {height:g}",
            "width": f"{width:g}",
            "height": f"{height:g}",
            "font-family": "Helvetica, Arial, sans-serif",
            "font-size": "11",
        }
        SubElement(self._root, "title").text = visible(title)
        self.add("rect", width=width, height=height, fill="#fff")

    def describe(self, words: str) -> None:
        """What a screen reader says in place of the drawing."""
        self._root.set("role", "img")
        SubElement(self._root, "desc").text = visible(words)

    def add(self, tag: str, **attributes: str | float) -> Element:
        written = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, written)

    def line(
        self, points: Iterable[tuple[float, float]], colour: str, width: float = 1, dashes: str = ""
    ) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        style = {"stroke_dasharray": dashes} if dashes else {}
        self.add("polyline", points=path, fill="none", stroke=colour, stroke_width=width, **style)

    def area(
        self, points: Iterable[tuple[float, float]], colour: str, opacity: float = 0.16
    ) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add("polygon", points=path, fill=colour, fill_opacity=f"{opacity:g}")

    def text(self, x: float, y: float, words: str, anchor: str = "middle", **more: str) -> None:
        style = {"fill": INK} | more
        self.add("text", x=x, y=y, text_anchor=anchor, **style).text = visible(words)

    def svg(self) -> bytes:
        return tostring(self._root, encoding="unicode").encode(errors="xmlcharrefreplace")


def stamped(svg: bytes, made_up: bool) -> bytes:
    """A drawing of `made_up` rows says so across its middle, where no cropping can lose it."""
    stamp = (
        '<text x="55%" y="40%" text-anchor="middle" font-size="44" font-weight="bold" '
        f'fill="{COLOURS[1]}" fill-opacity="0.3">MADE UP</text></svg>'
    )
    return svg.removesuffix(b"</svg>") + stamp.encode() if made_up else svg


@dataclass(frozen=True)
class Axis:
    """From values to positions. A value beyond the ticks lands on the end."""

    ticks: Sequence[float]
    start: float
    stop: float
    log: bool = False

    def __call__(self, value: float) -> float:
        ends = self.ticks[0], self.ticks[-1]
        low, high, at = (
            math.log(v) if self.log else v for v in (*ends, min(max(value, ends[0]), ends[1]))
        )
        return self.start + (self.stop - self.start) * (at - low) / (high - low)


class Axes(Drawing):
    """A square plot, with room for a legend under it."""

    _LEFT, _RIGHT, _TOP, _BOTTOM = 52, 312, 10, 270

    def __init__(
        self,
        title: str,
        x: tuple[str, Sequence[float], str | Callable[[float], str]],
        y: tuple[str, Sequence[float], str],
        legend: Sequence[tuple[str, str, str]],
        table: tuple[str, Sequence[Sequence[str]]] | None = None,
        logarithmic: tuple[bool, bool] = (False, False),
    ) -> None:
        """An axis is its label, its ticks and their format. An entry: words, colour, dashes.

        A `table` has a heading and, for each entry, a cell under each tick.
        """
        start = self._BOTTOM + 50 + (16 * len(legend) + 24 if table else 0)
        super().__init__(330, start - 4 + 16 * len(legend), title)
        self.x = Axis(x[1], self._LEFT, self._RIGHT, logarithmic[0])
        self.y = Axis(y[1], self._BOTTOM, self._TOP, logarithmic[1])
        for tick in x[1]:
            self.line([(self.x(tick), self._TOP), (self.x(tick), self._BOTTOM)], FAINT)
            words = x[2](tick) if callable(x[2]) else label(tick, x[2])
            self.text(self.x(tick), self._BOTTOM + 15, words, fill=QUIET)
        for tick in y[1]:
            self.line([(self._LEFT, self.y(tick)), (self._RIGHT, self.y(tick))], FAINT)
            self.text(self._LEFT - 6, self.y(tick) + 4, label(tick, y[2]), "end", fill=QUIET)
        self.text((self._LEFT + self._RIGHT) / 2, self._BOTTOM + 32, x[0])
        self.text(-(self._TOP + self._BOTTOM) / 2, 12, y[0], transform="rotate(-90)")
        for at, (words, colour, dashes) in enumerate(legend):
            height = start + 16 * at
            self.line([(self._LEFT, height), (self._LEFT + 22, height)], colour, 1.6, dashes)
            self.text(self._LEFT + 28, height + 4, words, "start")
        if table:
            self.text(4, self._BOTTOM + 52, table[0], "start", font_weight="bold")
            for at, ((_, colour, _), cells) in enumerate(zip(legend, table[1], strict=True)):
                height = self._BOTTOM + 64 + 16 * at
                self.line([(4, height), (22, height)], colour, 1.6)
                for tick, cell in zip(x[1], cells, strict=True):
                    self.text(self.x(tick), height + 4, cell)

    def curve(self, points: Iterable[tuple[float, float]], colour: str, dashes: str = "") -> None:
        placed = ((self.x(x), self.y(y)) for x, y in points)
        self.line(placed, colour, 1.2 if dashes else 1.8, dashes)


def label(value: float, unit: str = "") -> str:
    """With as many digits as a tick has, so that no two read the same.

    >>> label(0.07, "%"), label(1_000_000.5), label(-2e19)
    ('7%', '1000000.5', '−2e+19')
    """
    value = significant(value * (100 if unit == "%" else 1), 14)
    digits = next(n for n in range(6, 15) if significant(value, n) == value)
    return f"{value:.{digits}g}{unit}".replace("-", "−")


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
