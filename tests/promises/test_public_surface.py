"""Programs written against the releases keep working.

stored/surface.txt has a line for each command, option, class and parameter that they offered.
"""

import inspect

import click

import arguendo
import arguendo.learners
from arguendo.cli import cli
from support.stored import STORED

REQUIRED = " is required"


def commands(command, path):
    yield path
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for p in command.params:
        names = [f"argument {arguments.index(p)}"] if p in arguments else p.opts + p.secondary_opts
        for name in (f"{path}: {name}" for name in names):
            yield f"{name} is a flag" if getattr(p, "is_flag", False) else f"{name} takes {p.nargs}"
            yield from (f"{name} may be {choice}" for choice in getattr(p.type, "choices", ()))
            if p.multiple:
                yield f"{name} repeats"
            if p.required:
                yield name + REQUIRED
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def parameters(function, path):
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        name = f"{path}: {p.name}"
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{path}: {p.kind.description}"
            continue
        yield name if p.default is p.empty else f"{name} = {p.default!r}"
        if p.kind is not p.KEYWORD_ONLY:
            yield f"{name} is {p.kind.description} at {position}"
        if p.default is p.empty:
            yield name + REQUIRED


def python(item, path):
    yield path
    if inspect.isfunction(item) or inspect.ismethod(item):
        yield from parameters(item, path)
    elif inspect.isclass(item):
        own = [base for base in item.__mro__ if base.__module__.startswith("arguendo")]
        for base in item.__mro__[1:-1]:
            if base.__name__[0] != "_" and (base not in own or issubclass(item, Exception)):
                yield f"{path}: derives from {base.__name__}"
        for name in {name for base in own for name in vars(base)}:
            if name[0] != "_" or name == "__init__":
                yield from python(getattr(item, name), f"{path}.{name}")


def surface():
    lines = set(commands(cli, "arguendo"))
    for module in (arguendo, arguendo.learners):
        for name in module.__all__:
            lines.update(python(getattr(module, name), f"{module.__name__}.{name}"))
    return lines


def promised():
    return set((STORED / "surface.txt").read_text(encoding="utf-8").splitlines())


def test_all_that_was_offered_is_still_there():
    offered = {line for line in promised() if not line.endswith(REQUIRED)}
    assert "arguendo run: --max-rules takes 1" in offered
    assert sorted(offered - surface()) == []


def test_nothing_more_is_required_of_a_caller():
    known = promised()
    added = [line for line in surface() - known if line.endswith(REQUIRED)]
    assert [line for line in added if line.partition(":")[0] in known] == []
