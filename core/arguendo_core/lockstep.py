"""Several conversations with the sites that advance in lockstep, and so share their round trips.

Each job is an ordinary function, run as a coroutine on the caller's thread. The jobs take turns in
a fixed order, each as far as its next question, so a replay asks the same in the same order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeAlias, TypeVar, overload

from greenlet import getcurrent, greenlet

_Question = TypeVar("_Question")
_Answer = TypeVar("_Answer")
_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")
_E = TypeVar("_E")
_Work: TypeAlias = Callable[[], _A]


class _Job(greenlet):  # type: ignore[misc]
    """When it waits, it hands its parent the arguments of `ask`."""


def ask(
    round_trip: Callable[[list[_Question]], list[_Answer]], questions: list[_Question]
) -> list[_Answer]:
    """The answers, from a round trip that also carries the questions of any jobs beside this one.

    All the jobs that run together must use the same `round_trip`.
    """
    job = getcurrent()
    if not isinstance(job, _Job):
        return round_trip(questions)
    assert job.parent is not None
    answers: list[_Answer] = job.parent.switch(round_trip, questions)
    return answers


def together(jobs: Iterable[_Work[_A]]) -> list[_A]:
    """Each job's result, in as many round trips as the longest takes. An error ends them all.

    >>> def doubled(numbers):
    ...     print("asked", numbers)
    ...     return [2 * number for number in numbers]
    >>> together([lambda: ask(doubled, ask(doubled, [1])), lambda: ask(doubled, [5])])
    asked [1, 5]
    asked [2]
    [[4], [10]]
    """
    running = [_Job(job) for job in jobs]
    try:
        latest: dict[_Job, Any] = {}
        for job in running:
            job.gr_context = copy_context()
            latest[job] = job.switch()
        while waiting := [job for job in running if not job.dead]:
            round_trip = next((latest[job][0] for job in waiting if latest[job][1]), list)
            answers = iter(ask(round_trip, [q for job in waiting for q in latest[job][1]]))
            for job in waiting:
                latest[job] = job.switch([next(answers) for _ in latest[job][1]])
        return list(latest.values())
    finally:
        for job in running:
            job.throw()


class Meeting:
    """Where jobs that run together wait for each other, to do one piece of work for them all."""

    def __init__(self) -> None:
        self._awaited = 0
        self._brought: list[Any] = []
        self._results: Sequence[Any] = ()

    @contextmanager
    def awaited(self) -> Iterator[None]:
        """The others wait for this job until it has come to the meeting, or has left this block."""
        self._awaited += 1
        try:
            yield
        finally:
            self._awaited -= 1

    def hold(self, item: _A, work: Callable[[Sequence[_A]], Sequence[_B]]) -> _B:
        """The result for this job's item. The first to come does the work, for all the items."""
        place = len(self._brought)
        self._brought.append(item)
        while not self._results:
            if place or len(self._brought) < self._awaited:
                ask(list, [])  # the others have their turn
            else:
                self._results = work(self._brought)
        result: _B = self._results[place]
        return result


@overload
def at_once(a: _Work[_A], b: _Work[_B], c: _Work[_C], /) -> tuple[_A, _B, _C]: ...
@overload
def at_once(
    a: _Work[_A], b: _Work[_B], c: _Work[_C], d: _Work[_D], e: _Work[_E], /
) -> tuple[_A, _B, _C, _D, _E]: ...
def at_once(*jobs: _Work[Any]) -> tuple[Any, ...]:
    """`together`, for jobs whose results differ in type."""
    return tuple(together(jobs))


def both(first: _Work[_A], second: _Work[_B]) -> tuple[_A, _B]:
    """`at_once`, for two."""
    jobs: list[_Work[Any]] = [first, second]
    one, other = together(jobs)
    return one, other
