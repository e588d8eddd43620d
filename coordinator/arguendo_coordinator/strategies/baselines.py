"""The paper's baselines: individual, union, centralized and DAGGER."""

from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.strategies.hypotheses import collect, rate, tally, unite
from arguendo_core.formats.metrics import SiteProgress
from arguendo_core.messages.debate import Contribute, Rebutted
from arguendo_core.model.model import RuleModel


def individual(federation: Federation) -> Outcome:
    """Each site's own model, rated on its own rows. No site sees another's."""
    rules = {site: hypothesis.rules for site, hypothesis in collect(federation).items()}
    tallies = tally(federation, {(site,): own for site, own in rules.items()})
    sites = {site: SiteProgress(rules=len(own)) for site, own in rules.items()}
    federation.end_round(sum(map(len, rules.values())), sites)
    files = {site: f"model-{site}.json" for site in rules}
    return Outcome(
        {files[site]: rate(federation, own, tallies[site,]) for site, own in rules.items()},
        files,
    )


def union(federation: Federation) -> RuleModel:
    hypotheses = collect(federation)
    model = unite(federation, hypotheses.values())
    sites = {site: SiteProgress(rules=len(h.rules)) for site, h in hypotheses.items()}
    federation.end_round(len(model.rules), sites)
    return model


def at_hub(federation: Federation) -> RuleModel:
    """The sites send rows to one of their number, which learns the model."""
    sent = federation.ask_all(Contribute(), Rebutted)
    hypotheses = collect(federation)
    model = unite(federation, hypotheses.values())
    sites = {
        site: SiteProgress(rules=len(hypothesis.rules), rows_shared=sent[site].rows_shared)
        for site, hypothesis in hypotheses.items()
    }
    federation.details["hub"] = federation.spec.hub_site
    federation.end_round(len(model.rules), sites)
    return model
