"""The coordinator's config."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from arguendo_core.net.settings import DEFAULT_COORDINATOR, Address, LinkSettings, is_loopback


class CoordinatorConfig(LinkSettings):
    party = "the coordinator"

    # The folder that holds the runs and their results.
    state: Path
    listen: Address = DEFAULT_COORDINATOR
    roster: Path | None = None
    # How long a site may stay away before its run fails, or goes on under a quorum.
    site_timeout_seconds: float = Field(60, gt=0)
    # How long a connected site may take over one step.
    step_timeout_seconds: float = Field(3600, gt=0)
    health_socket: Path | None = None
    # Where to serve Prometheus metrics, over plain HTTP.
    metrics_listen: Address | None = None

    @model_validator(mode="after")
    def _has_roster(self) -> Self:
        if self.tls and not self.roster:
            raise ValueError("with [tls], set roster to the file that lists sites and operators")
        return self

    @model_validator(mode="after")
    def _metrics_are_local(self) -> Self:
        if self.metrics_listen and not (
            self.insecure_plaintext or is_loopback(self.metrics_listen)
        ):
            raise ValueError(
                "metrics_listen is plain HTTP, so give a loopback address or set "
                "insecure_plaintext. With [tls], the other links stay protected"
            )
        return self
