"""A site's part in each strategy: message in, messages out, and no I/O."""

from importlib import import_module

from arguendo_agent.roles.base import Role, Site

# Loaded on first use, so that an agent imports only what its run needs.
_ROLES = {
    "sealed": "sealed:Objector",
    "adi": "debater:AdiDebater",
    "radi": "debater:Debater",
    "frugal": "frugal:FrugalDebater",
    "merge": "merge:UnitRole",
    "centralized": "baselines:Contributor",
    "dagger": "baselines:DaggerContributor",
    "union": "baselines:Loner",
    "individual": "baselines:Loner",
    "describe": "inquiries:Respondent",
    "validate": "inquiries:Respondent",
}


def make_role(site: Site) -> Role:
    spec, path = site.spec, _ROLES[site.spec.strategy]
    if spec.strategy == "sealed" and spec.weights and spec.epsilon:
        path = "weighted:WeightedObjector"
    module, _, name = path.partition(":")
    role: Role = getattr(import_module(f"{__name__}.{module}"), name)(site)
    return role
