"""A party's config, from version 1 to version 2.

Version 1 allowed exact sums by saying nothing. Silence is no consent, so nothing here sets
`allow_exact`. A cap on noise that the owner wrote stays as it is. Where there is no
`epsilon_budget`, the default one narrows the policy, which had no bound over a site's life.
"""

import logging
from collections.abc import Mapping
from typing import Any

log = logging.getLogger("arguendo.config")


def upgraded(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a config file as version 2. A file that names no version may be of either."""
    if config.get("version", 1) != 1:
        return dict(config)
    settings = {**config, "version": 2}
    policy = config.get("policy")
    if isinstance(policy, dict) and policy.get("groups") in ("site", "study"):
        settings["policy"] = {name: value for name, value in policy.items() if name != "groups"}
        if policy["groups"] == "site":
            log.warning(
                'policy.groups = "site" has no effect, so take it out. Every row counts in a '
                "masked total, which has noise unless policy.allow_exact is true."
            )
    return settings
