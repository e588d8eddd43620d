"""What leaves a site when a step fails."""

from arguendo_core.errors import (
    OUT_OF_MEMORY,
    DataError,
    InputError,
    LedgerError,
    PolicyError,
    RunError,
    StateLostError,
)
from arguendo_core.messages.session import (
    Cause,
    Refusal,
)


def refusal_for(error: BaseException) -> Refusal:
    """What the coordinator may be told of a failure. Another library's text could hold a cell."""
    if isinstance(error, DataError):
        return Refusal(Cause.INPUT, f"{error.public}. The site's own log has the details")
    if isinstance(error, MemoryError):
        return Refusal(Cause.FAILED, f"it {OUT_OF_MEMORY}")
    if isinstance(error, LedgerError):
        return Refusal(Cause.FAILED, error.public)
    if isinstance(error, PolicyError):
        return Refusal(Cause.POLICY, str(error))
    if isinstance(error, InputError):
        return Refusal(Cause.INPUT, str(error))
    if isinstance(error, StateLostError):
        return Refusal(Cause.LOST, str(error))
    if isinstance(error, RunError):
        return Refusal(Cause.FAILED, str(error))
    return Refusal(Cause.FAILED, f"an internal error ({type(error).__name__}). See the site's log")
