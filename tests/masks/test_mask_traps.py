"""Each way in which a coordinator could undo the masks ends in a refusal, or in useless sums."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.run import execute
from arguendo_core.errors import PolicyError, RunError, StateLostError
from arguendo_core.messages.session import Begun, Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.net import pki
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import DEFAULT_DOMAIN, Tls
from arguendo_core.net.signing import Signer
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.totals import Totals
from arguendo_core.wire.codec import decode, encode
from support.runs import deal, planted
from support.tables import examples_of

DATA = deal(examples_of(planted(120, noise=0.1)), 3)
exact = partial(Policy, allow_exact=True)
EXACT = exact()


class StopError(Exception):
    pass


def agents_of(policy=EXACT, data=DATA, **own):
    return {site: local_agent(site, rows, own.get(site, policy)) for site, rows in data.items()}


def attempt(agents, change=None, until=None, run="run", strategy="sealed", **settings):
    """The replies of the first step that has one of the kind `until`. `change` alters requests."""
    found = {}

    class Meddling(MemoryNetwork):
        def exchange(self, step, requests):
            if change:
                requests = {s: encode(change(s, decode(p))).packet for s, p in requests.items()}
            replies = super().exchange(step, requests)
            if until and until.__name__ in {packet.kind for packet in replies.values()}:
                found.update({site: decode(packet) for site, packet in replies.items()})
                raise StopError
            return replies

    spec = RunSpec(target="class", sites=tuple(agents), strategy=strategy, **settings)
    try:
        return execute(spec, Meddling(agents, run))
    except StopError:
        return found


def on(kind, change, site=None):
    return lambda to, m: change(m) if type(m).__name__ == kind and site in (None, to) else m


class Authority:
    def __init__(self, folder):
        self.folder, self.key = folder, pki.new_key()
        folder.mkdir()
        (folder / "ca.pem").write_bytes(pki.new_authority(self.key, "study", 2))

    def signer(self, role, name="", days=1, trusts=None):
        who, key, ca = Identity(role, name), pki.new_key(), self.folder / "ca.pem"
        request = pki.new_request(key, who, DEFAULT_DOMAIN)
        cert = pki.issue(request, who, DEFAULT_DOMAIN, ca.read_bytes(), self.key, days)
        (self.folder / "both.pem").write_bytes(key + cert)
        both = self.folder / "both.pem"
        return Signer(Tls(ca=(trusts or self).folder / "ca.pem", cert=both, key=both))


def certified(agents, signers):
    return {site: replace(a, credentials=lambda s=signers[site]: s) for site, a in agents.items()}


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path / "ca")


@pytest.fixture
def signers(ca):
    return {site: ca.signer("site", site) for site in DATA}


def test_signed_keys_give_the_model_and_the_bytes_of_unsigned_ones(signers):
    signed = attempt(certified(agents_of(), signers), max_rules=2)
    plain = attempt(agents_of(), max_rules=2)
    assert (signed.models, signed.metrics.links) == (plain.models, plain.metrics.links)


def test_a_run_is_replayed_byte_for_byte_after_a_certificate_is_renewed(ca, signers):
    agents = certified(agents_of(), signers)
    first = attempt(agents, max_rules=2)
    sent = agents["s01"].ledger.entries()
    signers["s01"] = ca.signer("site", "s01", days=2)
    assert attempt(certified(agents, signers), max_rules=2).models == first.models
    assert agents["s01"].ledger.entries() == sent


@pytest.mark.parametrize("field", ["key", "min_group", "colluders", "divisor", "proof"])
def test_a_swapped_key_or_term_is_refused(signers, field):
    def swap(request):
        first, second, third = request.offers
        other = {"min_group": 1, "colluders": 0, "divisor": 1}.get(field, getattr(second, field))
        return replace(request, offers=(first, second, replace(third, **{field: other})))

    with pytest.raises(PolicyError, match=r"site s00: the key .* for site s02 is not signed"):
        attempt(certified(agents_of(), signers), on("Partners", swap, "s00"))


@pytest.mark.parametrize("by", ["the coordinator", "another site", "another CA", "expired", "none"])
def test_an_invented_partner_is_refused(ca, signers, tmp_path, by):
    signers["s02"] = {
        "the coordinator": lambda: ca.signer("coordinator"),
        "another site": lambda: ca.signer("site", "s01"),
        "another CA": lambda: Authority(tmp_path / "other").signer("site", "s02", trusts=ca),
        "expired": lambda: ca.signer("site", "s02", days=-1),
        "none": lambda: None,
    }[by]()
    with pytest.raises(PolicyError, match="for site s02 is not signed"):
        attempt(certified(agents_of(), signers))


def test_a_key_from_another_run_is_refused(signers):
    agents = certified(agents_of(), signers)
    stale = attempt(agents, until=Begun, run="earlier")["s02"].offer
    reuse = on("Partners", lambda m: replace(m, offers=(*m.offers[:2], stale)), "s00")
    with pytest.raises(PolicyError, match="for site s02 is not signed"):
        attempt(agents, reuse)


@pytest.mark.parametrize(
    ("policy", "settings", "complaint"),
    [
        (exact(partners=["s00"]), {}, "policy.partners does not list s02"),
        (exact(min_partners=3), {}, "policy.min_partners is 3, and the run has 2 other sites"),
        (exact(require_masks=True), {"strategy": "individual"}, "policy.require_masks"),
        (exact(own_figures=False), {"strategy": "merge"}, "policy.own_figures is false"),
        (exact(own_figures=False), {"quorum": 2}, "under a quorum"),
        (Policy(own_figures=False), {"epsilon": 1, "site_effects": True}, "--site-effects"),
    ],
)
def test_a_policy_names_its_company(policy, settings, complaint):
    with pytest.raises(PolicyError, match=f"site s01: .*{complaint}"):
        attempt(agents_of(s01=policy), **settings)


def supports(replies):
    return Totals(replies).whole("support", -1)


def test_different_questions_to_different_sites_give_useless_sums():
    policy = Policy(allow_rows=True)
    true = supports(attempt(agents_of(policy), until=Sums, strategy="union"))
    reverse = on("Tally", lambda m: replace(m, rules=m.rules[::-1]), "s01")
    found = attempt(agents_of(policy), reverse, Sums, strategy="union")
    assert 0 <= true.min() <= true.max() <= 120
    assert np.mean((supports(found) < 0) | (supports(found) > 120)) > 0.3
    assert Totals(found).whole("classes", -1).sum() != 120  # though that part was asked alike


def test_a_total_without_one_site_is_useless():
    replies = attempt(agents_of(Policy(allow_rows=True)), until=Sums, strategy="union")
    del replies["s01"]
    assert np.mean((supports(replies) < 0) | (supports(replies) > 120)) > 0.3


def test_the_same_run_without_one_site_is_refused_by_sites_that_keep_their_own_figures():
    agents = agents_of(exact(own_figures=False))
    attempt(agents, until=Sums)
    del agents["s02"]
    with pytest.raises(RunError, match="or the other sites have"):
        attempt(agents)


def test_one_mask_never_covers_two_answers():
    """Even if a site's ledger were to forget that the run's id has been used."""

    def share(data=DATA, **policies):
        agents = agents_of(EXACT, data, **policies)
        for site, agent in agents.items():
            agent.ledger.secret = lambda site=site: site.encode()
        return attempt(agents, until=Sums)["s00"].vectors[0].masked

    other_rows = deal(examples_of(planted(40, seed=7)), 1)["s00"]
    shares = [share(), share(DATA | {"s02": other_rows}), share(s01=exact(min_group=6))]
    assert share() == shares[0]
    assert len(set(shares)) == 3


def test_a_modulus_that_is_too_small_for_a_sites_own_sums_is_refused():
    with pytest.raises(RunError, match="masks would be too narrow"):
        attempt(agents_of(), on("Partners", lambda m: replace(m, rows=3)))


def test_a_site_that_has_refused_a_step_takes_no_further_one():
    """It would be half done: here the keys are agreed, and the masks' width is not."""
    networks = []

    class Narrowing(MemoryNetwork):
        def exchange(self, step, requests):
            networks.append(self)
            change = on("Partners", lambda m: replace(m, rows=3))
            return super().exchange(
                step, {s: encode(change(s, decode(p))).packet for s, p in requests.items()}
            )

    with pytest.raises(RunError, match="masks would be too narrow"):
        execute(RunSpec(target="class", sites=tuple(DATA)), Narrowing(agents_of()))
    with pytest.raises(StateLostError):
        networks[0].sessions["s00"].handle(len(networks), encode(Headcount()).packet)
