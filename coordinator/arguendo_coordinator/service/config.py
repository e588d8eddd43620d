"""The coordinator's config."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from arguendo_core.net.settings import (
    DEFAULT_COORDINATOR,
    Address,
    LinkSettings,
    Settings,
    is_loopback,
)


class Joining(Settings):
    """For a coordinator that holds the CA, lets sites join by a token, and renews certificates."""

    # The CA's folder.
    ca: Path
    # Where sites dial the coordinator.
    address: Address
    # Where they join: a second port, on the host of that address and of `listen`.
    port: int = Field(ge=1, le=65535)
    # Each site is given it, and checks its table against it.
    study_schema: Path | None = None


class CoordinatorConfig(LinkSettings):
    party = "the coordinator"

    # The folder that holds the runs and their results.
    state: Path
    listen: Address = DEFAULT_COORDINATOR
    roster: Path | None = None
    joining: Joining | None = None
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
        if self.joining and not self.tls:
            raise ValueError("[joining] needs [tls]")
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
