"""The failures that a user is told about. Anything else is a bug."""

OUT_OF_MEMORY = "ran out of memory. Use fewer rows, columns or classes, or give it more"


class ArguendoError(Exception):
    """A failure whose message says what went wrong and what to do next."""


class InputError(ArguendoError):
    """A file, setting or request that cannot be used. The CLI exits with status 2."""


class DataError(InputError):
    """A site's table cannot be used.

    The message may name the file, row and column, never a cell's value, and stays at the site.
    Only `public` crosses the wire.
    """

    def __init__(self, message: str, public: str = "its data cannot be read") -> None:
        super().__init__(message)
        self.public = public


class PolicyError(InputError):
    """A site's policy forbids what was asked. The message names the setting."""


class RunError(ArguendoError):
    """A run that started and could not finish. The CLI exits with status 1."""


class LedgerError(RunError):
    """A site's ledger cannot be written or cannot be trusted, so nothing may leave.

    Only `public` crosses the wire. It is one of a few fixed texts, and so is safe to send
    unrecorded.
    """

    def __init__(self, message: str, public: str) -> None:
        super().__init__(message)
        self.public = public


class ProtocolError(RunError):
    """The other party sent something malformed or out of turn."""


class StateLostError(RunError):
    """A site no longer holds the run, which must be replayed from its first step."""
