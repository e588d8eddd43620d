"""Stopping a thread that computes for a run that has ended.

Learners, plug-ins among them, have no points at which they ask whether to go on. So the thread is
sent an exception, as Ctrl-C would send one, but only while it computes and so holds no lock.
"""

import ctypes
import sys
import threading
import traceback
from types import FrameType

_POLL_SECONDS = 0.05
# The innermost frame that is in either list says what a thread is doing.
_COMPUTING = (
    "arguendo_learners.",
    "arguendo_agent.roles.",
    "arguendo_coordinator.merging.",
    "arguendo_coordinator.strategies.",
)
_DELICATE = ("arguendo_agent.", "arguendo_coordinator.", "importlib", "logging", "threading")


class Interrupted(BaseException):
    """No `Exception`, so that a learner's own handlers let it pass."""


def interrupt(thread: threading.Thread) -> None:
    """Returns at once. A call into compiled code is left to finish."""
    threading.Thread(target=_raise_in, args=(thread,), daemon=True).start()


def _raise_in(thread: threading.Thread) -> None:
    while thread.ident is not None and thread.is_alive():
        if _is_computing(sys._current_frames().get(thread.ident)):
            ident, error = ctypes.c_ulong(thread.ident), ctypes.py_object(Interrupted)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)
            return
        thread.join(_POLL_SECONDS)


def _is_computing(innermost: FrameType | None) -> bool:
    for frame, _ in traceback.walk_stack(innermost) if innermost else ():
        module = frame.f_globals.get("__name__", "")
        if module.startswith(_COMPUTING + _DELICATE):
            return bool(module.startswith(_COMPUTING))
    return False
