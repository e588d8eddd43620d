"""Stopping a thread that computes for a run that has ended.

Learners, plug-ins among them, have no points at which they ask whether to go on. So the thread is
sent an exception, as Ctrl-C would send one, but only where it has said that it shares nothing.
"""

import ctypes
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from weakref import WeakKeyDictionary

_POLL_SECONDS = 0.05
# Any code may call these, and they hold locks that other threads need.
_SHARED = ("importlib", "logging")


class Interrupted(BaseException):
    """No `Exception`, so that a learner's own handlers let it pass."""


@dataclass
class _Consent:
    """Its thread cannot withdraw it between another's looking at it and sending the exception."""

    given: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


_consents: WeakKeyDictionary[threading.Thread, _Consent] = WeakKeyDictionary()


@contextmanager
def interruptible(allowed: bool = True) -> Iterator[None]:
    """Inside such a stretch, one that is not `allowed` shields a call that takes locks."""
    consent = _consents.setdefault(threading.current_thread(), _Consent())
    with consent.lock:
        before, consent.given = consent.given, allowed
    try:
        yield
    finally:
        with consent.lock:
            consent.given = before


def interrupt(thread: threading.Thread) -> None:
    """Returns at once. A call into compiled code is left to finish."""
    threading.Thread(target=_raise_in, args=(thread,), daemon=True).start()


def _raise_in(thread: threading.Thread) -> None:
    consent = _consents.setdefault(thread, _Consent())
    while thread.ident is not None and thread.is_alive():
        with consent.lock:
            if consent.given and not _in_shared_code(sys._current_frames().get(thread.ident)):
                ident, error = ctypes.c_ulong(thread.ident), ctypes.py_object(Interrupted)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)
                return
        thread.join(_POLL_SECONDS)


def _in_shared_code(innermost: FrameType | None) -> bool:
    stack = traceback.walk_stack(innermost) if innermost else ()
    return any(frame.f_globals.get("__name__", "").startswith(_SHARED) for frame, _ in stack)
