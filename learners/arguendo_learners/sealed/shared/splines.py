"""Restricted cubic splines, as the coordinator writes them and a site recognises them."""

from collections.abc import Sequence

from arguendo_core.data.expression import Expression, apply


def spline(x: Expression, knots: Sequence[float]) -> list[Expression]:
    """Harrell's basis of a restricted cubic spline: x, and a bend at each knot but the last two."""

    def cube(knot: float) -> Expression:
        return apply("^", apply("max", apply("-", x, knot), 0), 3)

    *bends, before, last = knots
    basis = [x]
    for knot in bends:
        # These two take the cube and the square away again, beyond the last knot.
        first = apply("*", (knot - last) / (last - before), cube(before))
        second = apply("*", (before - knot) / (last - before), cube(last))
        basis.append(apply("/", apply("+", cube(knot), first, second), (last - knots[0]) ** 2))
    return basis


def bend_knots(part: Expression, x: Expression) -> list[float]:
    """Of a bend of a spline of x: its own knot, and the last two. Empty for anything else.

    >>> x = Expression.loaded("age")
    >>> [bend_knots(part, x) for part in spline(x, [30, 40, 55, 70])]
    [[], [30.0, 55.0, 70.0], [40.0, 55.0, 70.0]]
    """
    knots = [node.args[1].value for node in part.nodes() if node.op == "-" and node.args[0] == x]
    if len(knots) != 3 or not knots[0] < knots[1] < knots[2]:
        return []
    # Its divisor follows from the spline's first knot, and is only a scale.
    scaled = part.op == "/" and part.args[1].op == "number"
    return knots if scaled and part.args[0] == spline(x, knots)[1].args[0] else []
