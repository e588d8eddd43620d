"""The policy of the agent that is running, which may be an older one, or have been set by flags."""

from contextlib import suppress

from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import InputError
from arguendo_core.host import files, state

_NAME = "agent.policy"


def note(config: AgentConfig) -> None:
    """Only the owner's commands read it, so a full disk does not keep the agent from starting."""
    with suppress(OSError, InputError):
        (config.state / _NAME).unlink(missing_ok=True)
        files.write_files(config.state, {_NAME: config.policy.model_dump_json().encode()})


def applied(config: AgentConfig) -> AgentConfig:
    """The config, with the policy of the running agent if that is known."""
    if state.is_in_use(config.state, "agent"):
        with suppress(InputError):
            policy = files.validated_json(Policy, files.read_text(config.state / _NAME), _NAME)
            return config.model_copy(update={"policy": policy})
    return config
