"""What the sites said of a run that was not started, for its operator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from arguendo.results.protection import best_guess
from arguendo.results.summary import aligned, filled
from arguendo_agent.disclosure.budget import rounded_down
from arguendo_coordinator.runs.exchange import site_error
from arguendo_core import text
from arguendo_core.errors import ArguendoError, InputError, RunError
from arguendo_core.formats import model_file
from arguendo_core.messages.dry_run import Quote
from arguendo_core.messages.session import Refusal
from arguendo_core.reading import identifiers
from arguendo_core.rules.wording import visible
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import rho_for

# By site. One that a quorum would leave out has none.
Answers = Mapping[str, Quote | Refusal]
COST_HEADS = ("Cost in ε", "Room now", "Room after", "Partners accepted")
ROOM = "Room is the greatest ε that one more run could have. Costs in ε do not simply add."


def errors(spec: RunSpec, answers: Answers) -> dict[str, list[ArguendoError]]:
    """Why the run would not go ahead, by site."""
    offers = (name for a in answers.values() if isinstance(a, Quote) for name in a.columns)
    found, wanted = {}, needed(spec, offers)
    for site, answer in answers.items():
        refusals = answer.refusals if isinstance(answer, Quote) else (answer,)
        found[site] = [site_error(site, refusal) for refusal in refusals]
        offered = {*map(text.key, answer.columns)} if isinstance(answer, Quote) else None
        if offered and (absent := [repr(n) for key, n in wanted.items() if key not in offered]):
            found[site].append(
                InputError(
                    f"site {site} offers no column {text.listed(absent)}, which "
                    f"{'the run needs' if spec.model else 'another site does'}. Add it to the "
                    "site's table and policy.columns, or in a study schema give its other names"
                    f"{'' if spec.model else ' or ignore it'}."
                )
            )
    return found


def needed(spec: RunSpec, offered: Iterable[str]) -> dict[str, str]:
    """The columns that every site must offer, by key. A run leaves identifiers out."""
    if spec.model:
        model = model_file.loads(spec.model)
        names = set() if model.schema.nested else model.tested_columns()
        if spec.against and not model.schema.nested:
            names |= model_file.loads(spec.against).tested_columns()
    else:
        names = {name for name in offered if not (identifiers.named(name) or spec.leaves_out(name))}
    names |= {spec.subgroups} if spec.subgroups else set()
    outcome = set(map(spec.study.key, spec.outcome_columns))
    by_key = {spec.study.key(name): name for name in sorted(names)}
    return {key: name for key, name in by_key.items() if key not in outcome}


def check(spec: RunSpec, answers: Answers) -> None:
    raise_all("run", [error for own in errors(spec, answers).values() for error in own])


def raise_all(job: str, found: Sequence[ArguendoError]) -> None:
    """Raises the kind of error that the job would, with every reason."""
    if found:
        kind = InputError if all(isinstance(error, InputError) for error in found) else RunError
        reasons = (visible(str(error)) for error in found)
        raise kind("\n".join([f"the {job} would not go ahead.", *reasons]))


def overview(spec: RunSpec, answers: Answers) -> str:
    found = errors(spec, answers)
    heads = list(COST_HEADS) if spec.epsilon else []
    heads += ["Rows left"] if spec.traits.small_rules else []
    rows = [["Site", "Would", *heads]]
    for site in spec.sites:
        answer = answers.get(site)
        if isinstance(answer, Quote):
            rows.append([site, "refuse" if found[site] else "take part", *_figures(spec, answer)])
        else:
            rows.append([site, "fail" if answer else "be left out", *["-"] * len(heads)])
    return f"{aligned(rows, left=2)}\n\n{filled(list(_remarks(spec, answers)))}"


def costs(quote: Quote, sites: Sequence[str]) -> Iterator[str]:
    yield f"{quote.epsilon:.3g}"
    yield rounded_down(quote.room)
    yield "-" if quote.refusals else rounded_down(quote.room_after)
    yield f"{quote.partners} of {len(sites) - 1}"


def _figures(spec: RunSpec, quote: Quote) -> Iterator[str]:
    if spec.epsilon:
        yield from costs(quote, spec.sites)
    if spec.traits.small_rules:
        yield "no limit" if quote.rows_left is None else f"{quote.rows_left:,}"


def _remarks(spec: RunSpec, answers: Answers) -> Iterator[str]:
    yield "Nothing was started, spent or reserved. The sites' cells were not checked."
    if spec.epsilon is None:
        if spec.traits.sends_rows:
            yield "The run sends rows, which count against policy.row_budget."
        yield "The run adds no noise, so it has no privacy bound and spends no ε."
        return
    delta = spec.delta or DEFAULT_DELTA
    yield (
        f"The run costs at most ε = {spec.epsilon:g} at δ = {delta:g}. "
        f"{best_guess(rho_for(spec.epsilon, delta), spec.person)}"
    )
    yield ROOM
    others = len(spec.sites) - 1
    if any(isinstance(a, Quote) and a.partners < others for a in answers.values()):
        yield (
            "A site shares its noise only with partners that its owner has accepted, by "
            "`arguendo partners`."
        )
