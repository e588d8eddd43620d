"""The shapes that real studies have, each named `outcome/shape`."""

from fnmatch import fnmatch

from truth.laws import Costs, Counts, Numbers, SeveralClasses, Times, TwoClasses
from truth.studies import Shape

_LAWS = {
    "class": TwoClasses(),
    "classes": SeveralClasses(),
    "number": Numbers(),
    "count": Counts(dispersion=2),
    "time": Times(),
}
_CONFOUNDED = {"effects": {"treated": 0, "age": 0.04}, "spread": 1.5, "lean": 1.5}
_OF_EVERY_OUTCOME = {
    "plain": {},
    "large": {"sizes": (2500, 1500)},
    "small": {"sizes": (50, 40)},
    "uneven": {"sizes": (400, 30, 7, 3)},
    "absent": {"effects": {"treated": 0, "age": 0}},
    "strong": {"effects": {"treated": 2, "age": 0.12}},
    "correlated": {"effects": {"x0": 0.5, "x1": 0.3, "x2": -0.3, "x3": 0}, "correlation": 0.7},
    "bent": {"effects": {"treated": 0.7, "nodes": 0.6}, "bent": True, "sizes": (1800, 1200)},
    "gaps": {"effects": {"treated": 0.7, "x0": 0.5}, "gaps": 0.2},
    "12-sites": {"sizes": (80,) * 12, **_CONFOUNDED},
    "60-sites": {"sizes": (10,) * 60, **_CONFOUNDED},
    "4-sites": {"sizes": (400,) * 4, "spread": 1, "lean": 1},
    "wild-age": {"wild": {"age": 6500}},
    "huge-unit": {"unit": 1e19},
    "tiny-unit": {"unit": 1e-12},
}


def _wide(columns):
    """Five columns matter."""
    effects = {f"x{n}": (0.8 * (-1) ** n if n < 5 else 0) for n in range(columns)}
    return {"sizes": (500, 500), "effects": effects}


SHAPES = {
    f"{outcome}/{name}": Shape(law, **settings)
    for outcome, law in _LAWS.items()
    for name, settings in (_OF_EVERY_OUTCOME | {"wide": _wide(300)}).items()
} | {
    "class/wider": Shape(TwoClasses(), **_wide(1000)),
    "class/many-weak": Shape(
        TwoClasses(), (800, 700), {f"x{n}": 0.2 for n in range(8)}, correlation=0.2
    ),
    "class/rare": Shape(TwoClasses(-3.9), (700, 500, 300)),
    "number/skewed": Shape(Costs(), (1800, 1200)),
    "number/mostly-zero": Shape(Costs(level=2.5, unit=200, zeros=0.9), (1200, 800)),
    "number/unequal": Shape(Numbers(fan=0.7), (600, 400), treated=-1.5),
    "number/constant": Shape(Numbers(deviation=0), effects={"treated": 0, "age": 0}),
    "number/wild": Shape(Numbers(), wild={"y": 1e6}),
    "number/huge-target": Shape(Numbers(unit=1e16)),
    "number/tiny-target": Shape(Numbers(unit=1e-12)),
    "count/poisson": Shape(Counts()),
    "count/mostly-zero": Shape(Counts(-3, 2), (700, 500, 300)),
    "count/fanning": Shape(Counts(1, frailty=1), (600, 400)),
    "count/wild": Shape(Counts(), wild={"y": 837}),
    "count/missing-code": Shape(Counts(), wild={"y": 999}),
    "count/wild-exposure": Shape(Counts(), wild={"y": 2, "years": 1e-4}),
    "time/rare": Shape(Times(scale=18_000)),
    "time/ties": Shape(Times(visits=730, ends=(730, 3650))),
    "time/plateau": Shape(Times(scale=900, plateau=365, ends=(1000, 2500))),
    "time/short": Shape(Times(ends=(100, 700))),
    "time/marker": Shape(Times(power=0.7), (150, 100), {"x0": 3.5}),
    "time/wild": Shape(Times(), wild={"y": 1e9, "died": 0}),
}


def matching(*patterns, but=()):
    """The names that fit any of the patterns, such as `time/*`, and none of those in `but`."""
    for pattern in (*patterns, *but):
        if not any(fnmatch(name, pattern) for name in SHAPES):
            raise ValueError(f"no shape is called {pattern}")
    return [
        name
        for name in SHAPES
        if any(fnmatch(name, p) for p in patterns) and not any(fnmatch(name, p) for p in but)
    ]
