"""Cards of points: each total's risk, and its interval."""

from truth.entries import no_estimate

no_estimate("a setting", "Card.at")
no_estimate(
    "no run makes a card yet",
    *(f"Card.{name}" for name in ("points", "step", "centre", "error", "step_error")),
)
