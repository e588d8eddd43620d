"""The proposer's side of ADI and RADI: steps 1, 2, 4 and 5 of each."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from arguendo_agent.roles.base import Site
from arguendo_agent.roles.contradictions import count_contradictions
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.debate import (
    Episode,
    Hypothesis,
    Proposal,
    RuleArgument,
    Transcript,
    Verdict,
)
from arguendo_core.rules.rule import Rule

MAX_EPISODES = 1000


@dataclass(eq=False)
class Case:
    """A rule's standing. A critic that has accepted a rule is never asked about it again."""

    argument: RuleArgument
    awaits: set[str]
    contested: bool = False
    objectors: set[str] = field(default_factory=set)


@dataclass
class _Hearing:
    accepted: list[str] = field(default_factory=list)
    defeated: list[str] = field(default_factory=list)
    contested: list[str] = field(default_factory=list)


class Proposer:
    """Defends the site's hypothesis before all the other sites at once."""

    def __init__(self, site: Site, one_at_a_time: bool) -> None:
        self._site = site
        self._one_at_a_time = one_at_a_time
        self._learner = site.new_learner()
        self._training = site.examples
        self._received: dict[str, set[int]] = defaultdict(set)
        self._cases: dict[Rule, Case | None] = {}  # None where the policy withholds the rule
        self._hypothesis: list[Case] | None = None
        self._round = 0
        self._asked: dict[str, dict[int, Case]] = {}
        self._episodes: list[Episode] = []
        self._episode_count = 0

    @property
    def hypothesis(self) -> list[Case]:
        if self._hypothesis is None:
            self._hypothesis = self._cases_for(self._induce())
        return self._hypothesis

    def pending(self) -> list[Case]:
        return [case for case in self.hypothesis if case.awaits]

    def standing(self) -> list[Case]:
        return [case for case in self.hypothesis if not case.awaits]

    def propose(self, round_: int) -> dict[str, Proposal]:
        """Send each critic the rules that it has not accepted: one in ADI, all in RADI (step 2)."""
        cases = self.pending()[:1] if self._one_at_a_time else self.pending()
        asked = {critic: [c for c in cases if critic in c.awaits] for critic in self._site.peers}
        return self._proposals(round_, asked)

    def _proposals(
        self, round_: int, asked: Mapping[str, Sequence[Case]], soundings: Collection[Case] = ()
    ) -> dict[str, Proposal]:
        self._round = round_
        self._asked = {k: {c.argument.id: c for c in cases} for k, cases in asked.items() if cases}
        alike: dict[tuple[int, ...], Proposal] = {}  # equal proposals are encoded once
        for cases in self._asked.values():
            if tuple(cases) not in alike:
                arguments = tuple(case.argument for case in cases.values())
                sounded = tuple(number for number, case in cases.items() if case in soundings)
                alike[tuple(cases)] = Proposal(round_, arguments, sounded)
        return {critic: alike[tuple(cases)] for critic, cases in self._asked.items()}

    def hear(self, verdicts: Mapping[str, Verdict]) -> None:
        """Append the counterexamples to the training set, and update the hypothesis (step 4)."""
        if strays := verdicts.keys() ^ self._asked.keys():
            raise ProtocolError(f"site {min(strays)} did not answer this round's proposal")
        hearings: dict[Case, _Hearing] = defaultdict(_Hearing)
        for critic, verdict in verdicts.items():
            asked = self._asked[critic]
            for argument in (*self._defeated(critic, verdict), *verdict.objected):
                hearings[asked[argument]].defeated.append(critic)
                asked[argument].objectors.add(critic)
            for argument in verdict.accepted:
                hearings[asked[argument]].accepted.append(critic)
                asked[argument].awaits.discard(critic)
            for argument in verdict.contested:
                hearings[asked[argument]].contested.append(critic)
                asked[argument].awaits.discard(critic)
                asked[argument].contested = True
        self._record(hearings)
        self._asked = {}
        if examples := [v.examples for v in verdicts.values() if v.examples is not None]:
            self._training = Examples.concat([self._training, *examples])
            self._hypothesis = None

    def conclude(self) -> Hypothesis:
        """The hypothesis that every critic has seen (step 5)."""
        cases = self.standing()
        rules = tuple(case.argument.rule for case in cases)
        contested = tuple(
            index
            for index, case in enumerate(cases)
            if case.contested or case.argument.rule.defeaters(self._site.examples)
        )
        return Hypothesis(rules, contested, count_contradictions(self._training))

    def transcript(self, limit: int) -> Transcript:
        return Transcript(tuple(self._episodes[:limit]), self._episode_count)

    def _induce(self) -> Sequence[Rule]:
        grown = self._training is not self._site.examples
        return self._site.induce(self._learner, self._training, grown)

    def _cases_for(self, rules: Sequence[Rule]) -> list[Case]:
        cases = []
        for rule in dict.fromkeys(rules):
            if rule not in self._cases:
                argument = RuleArgument(self._site.name, len(self._cases), rule)
                released = self._site.allowance.releases(rule.body)
                self._cases[rule] = Case(argument, set(self._site.peers)) if released else None
            if case := self._cases[rule]:
                cases.append(case)
        return cases

    def _defeated(self, critic: str, verdict: Verdict) -> list[int]:
        """The arguments that a verdict defeats, once it is shown to keep to the protocol."""
        asked, examples = self._asked[critic], verdict.examples
        defeated = list(dict.fromkeys(c.argument for c in verdict.counterexamples))
        answered = sorted([*verdict.accepted, *verdict.contested, *verdict.objected, *defeated])
        if verdict.round != self._round or answered != sorted(asked):
            raise ProtocolError(f"site {critic} did not answer this round's proposal")
        ids = [] if examples is None else examples.ids.tolist()
        position = {example: index for index, example in enumerate(ids)}
        cited = {counterexample.example for counterexample in verdict.counterexamples}
        if len(position) < len(ids) or cited != position.keys() or cited & self._received[critic]:
            raise ProtocolError(f"site {critic} sent a row twice, or one that it did not cite")
        if any(critic in asked[argument].objectors for argument in verdict.objected):
            raise ProtocolError(f"site {critic} objected again, and gave no counterexample")
        self._received[critic] |= cited
        if examples is not None:
            defeaters = {i: asked[i].argument.rule.defeaters(examples) for i in defeated}
            for claim in verdict.counterexamples:
                if not defeaters[claim.argument] >> position[claim.example] & 1:
                    raise ProtocolError(f"site {critic} sent a counterexample that defeats nothing")
        return defeated

    def _record(self, hearings: Mapping[Case, _Hearing]) -> None:
        self._episode_count += len(hearings)
        room = MAX_EPISODES - len(self._episodes)
        for case in sorted(hearings, key=lambda case: case.argument.id)[:room]:
            heard = hearings[case]
            critics = tuple(heard.accepted), tuple(heard.defeated), tuple(heard.contested)
            self._episodes.append(Episode(self._round, case.argument.rule, *critics))
