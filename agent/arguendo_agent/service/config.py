"""A site's config."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.study import Source
from arguendo_core.net.settings import DEFAULT_COORDINATOR, Address, LinkSettings, split_address
from arguendo_core.settings.spec import Name
from arguendo_learners.registry import DEFAULT_LEARNER


class AgentConfig(LinkSettings):
    party = "a site"

    name: Name
    data: Source
    # The folder that holds the ledger, and so what the budgets have spent.
    state: Path
    coordinator: Address = DEFAULT_COORDINATOR
    # Where to take arguments from peers, and the address that they dial if it is another.
    listen: Address | None = None
    advertise: Address | None = None
    # For runs that name no learner for this site.
    learner: str = DEFAULT_LEARNER
    policy: Policy = Policy()
    health_socket: Path | None = None
    # The file of the study's schema, against which the table is checked. It binds no run.
    study_schema: Path | None = None

    @property
    def keys(self) -> Path | None:
        """The folder of the site's key."""
        return self.tls.key.parent if self.tls else None

    @property
    def proves_recipients(self) -> bool:
        return bool(self.tls and self.tls.from_coordinator)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if (
            self.listen
            and not self.advertise
            and split_address(self.listen)[0] in ("0.0.0.0", "::")
        ):
            raise ValueError("listen is every address, so set advertise to the one that peers dial")
        if self.advertise and not self.listen:
            raise ValueError("advertise goes with listen")
        return self
