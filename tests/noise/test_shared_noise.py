"""A site counts on a partner's noise only as far as a key that its owner accepted promised it."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo.launch.local import MemoryNetwork
from arguendo_agent.admission import Agent
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.ledger import Ledger, upkeep
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.opening import open_run
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import RunError
from arguendo_core.messages.session import Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.net import credentials
from arguendo_core.net.settings import Tls
from arguendo_core.net.signing import Signer
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.sharing import divisor, noise_share
from support.certificates import Authority
from support.runs import deal, planted
from support.tables import examples_of

DATA = deal(examples_of(planted(200)), 4)
RHO = 0.001


@given(st.data())
def test_whatever_each_site_accepts_those_it_trusts_add_the_whole_noise(data):
    sites = range(data.draw(st.integers(1, 6)))
    accepted = [data.draw(st.sets(st.sampled_from(sites))) - {i} for i in sites]
    # The others signed with another key than the one that was accepted.
    proved = [{j for j in own if data.draw(st.booleans())} for own in accepted]
    colluders = [data.draw(st.integers(0, 3)) for _ in sites]
    promised = [divisor(len(accepted[i]), colluders[i]) for i in sites]
    shares = [
        noise_share(promised[i], [promised[j] for j in proved[i]], colluders[i]) for i in sites
    ]
    for i in sites:
        for honest in itertools.combinations(proved[i], max(len(proved[i]) - colluders[i], 0)):
            assert shares[i] + sum(shares[j] for j in honest) >= 1


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def tls(authority):
    return {site: Tls(**authority.enrol("site", site)) for site in DATA}


@pytest.fixture(scope="module")
def keys(tls):
    return {site: credentials.own_key(files) for site, files in tls.items()}


@pytest.fixture
def agents(tls, keys):
    """Four sites that have accepted each other."""
    agents = {}
    for site, rows in DATA.items():
        ledger, signer = Ledger(None), Signer(tls[site])
        ledger.accept_partners(keys)
        agents[site] = Agent(
            site, lambda _, r=rows: r, Policy(), ledger, credentials=lambda s=signer: s
        )
    return agents


def opened(agents, run="run"):
    study = StudySchema(columns={"class": {"categories": DATA["s00"].schema.classes}})
    spec = RunSpec(target="class", sites=tuple(agents), epsilon=1, study=study)
    return open_run(spec, Exchange(MemoryNetwork(agents, run)), lambda _: None)


def shares(federation):
    """Of the variance that one curator would add, as the sites' replies have it."""
    replies = federation.ask_all(Headcount(RHO), Sums).values()
    found = [reply.vectors[0].variance * 2 * RHO for reply in replies]
    assert federation.mechanism.excess == pytest.approx(sum(found), rel=0.02)
    return pytest.approx(found, rel=0.02)


def advice(federation):
    return " ".join(note for note in federation.notes if "arguendo partners" in note)


def test_sites_that_accept_each_other_share_the_noise(agents):
    federation = opened(agents)
    assert shares(federation) == [1 / 3] * 4
    assert not advice(federation)


def test_a_certificate_alone_proves_no_partner_and_the_run_says_what_accepting_gains(agents):
    for agent in agents.values():
        agent.ledger.accept_partners({})
    federation = opened(agents)
    assert shares(federation) == [1] * 4
    assert f"noise {1 - math.sqrt(1 / 3):.0%} smaller" in advice(federation)
    assert "TLS" not in advice(federation)


def test_one_site_that_accepts_nobody_costs_only_its_own_noise(agents):
    agents["s02"].ledger.accept_partners({})
    federation = opened(agents)
    assert shares(federation) == [1 / 3, 1 / 3, 1, 1 / 3]
    assert "came from s02," in advice(federation)


def test_a_site_makes_up_for_partners_that_promise_less_than_it_allows_for(agents):
    for site, agent in agents.items():
        agents[site] = replace(agent, policy=Policy(colluders=int(site == "s00")))
    federation = opened(agents)
    assert shares(federation) == [1 / 2, 1 / 4, 1 / 4, 1 / 4]
    assert not advice(federation)


def test_another_key_under_an_accepted_name_is_no_partner(agents, keys):
    agents["s00"].ledger.accept_partners(keys | {"s03": "0" * 64})
    assert shares(opened(agents)) == [2 / 3, 1 / 3, 1 / 3, 1 / 3]


def test_a_renewed_certificate_stays_accepted(agents, authority):
    renewed = Signer(Tls(**authority.enrol("site", "s01", days=30)))
    agents["s01"] = replace(agents["s01"], credentials=lambda: renewed)
    assert shares(opened(agents)) == [1 / 3] * 4


def test_without_tls_no_partner_counts(agents):
    federation = opened({s: replace(a, credentials=lambda: None) for s, a in agents.items()})
    assert shares(federation) == [1] * 4
    assert "set up TLS" in advice(federation)


@pytest.mark.parametrize(("real", "share"), [(1, 1), (4, Fraction(1, 3))])
def test_invented_sites_that_the_ca_certifies_take_no_noise_away(tmp_path, real, share):
    authority, names = Authority(tmp_path), [f"s{number:03}" for number in range(128)]
    tls = {name: Tls(**authority.enrol("site", name)) for name in names}
    keys = {name: credentials.own_key(files) for name, files in tls.items()}
    accepted = {name: keys[name] for name in names[:real]}
    sites = [
        Keys(name, names, name.encode(), b"run", Signer(tls[name]), own.copy)
        for name, own in zip(names, [accepted] * real + [keys] * (128 - real), strict=True)
    ]
    sites[0].agree([site.offer(5, 1, lambda _, proof: proof) for site in sites])
    assert sites[0].noise_share() == share


def test_accepting_leaves_a_replay_as_it_was_and_holds_from_the_next_run(agents, keys):
    ledger = agents["s00"].ledger
    ledger.accept_partners({})
    first = opened(agents).total(Headcount(RHO), Sums).whole("rows", 3).tolist()
    sent = ledger.entries()
    ledger.accept_partners(keys)
    assert opened(agents).total(Headcount(RHO), Sums).whole("rows", 3).tolist() == first
    assert ledger.entries() == sent
    assert shares(opened(agents, "next")) == [1 / 3] * 4


def test_withdrawing_stops_a_run_that_counts_on_the_partner_and_its_replay(agents, keys):
    federation, ledger = opened(agents), agents["s00"].ledger
    spent = ledger.rho_spent()
    ledger.accept_partners({site: key for site, key in keys.items() if site != "s03"})
    for step in (lambda: federation.total(Headcount(RHO), Sums), lambda: opened(agents)):
        with pytest.raises(RunError, match=r"site s00: its owner has withdrawn .* partner s03"):
            step()
    assert ledger.rho_spent() == spent
    assert shares(opened(agents, "next")) == [2 / 3, 1 / 3, 1 / 3, 1 / 3]


def test_other_partners_never_put_other_noise_under_the_same_masks(keys):
    def offer(accepted):
        return Keys("s00", list(DATA), b"seed", b"run", None, accepted.copy).offer(5, 1, None)

    assert offer(keys) == offer(dict(keys))
    assert offer(keys).key != offer(keys | {"s03": "0" * 64}).key


def test_a_restored_ledger_does_not_bring_a_withdrawn_partner_back(tmp_path, keys):
    ledger = Ledger(tmp_path)
    ledger.accept_partners(keys)
    backup = (tmp_path / "ledger.sqlite").read_bytes()
    ledger.accept_partners({})
    ledger.close()
    (tmp_path / "ledger.sqlite").write_bytes(backup)
    upkeep.accept_loss(tmp_path, None, "restored")
    assert ledger.partners() == {}
    ledger.close()
