"""The console's pages, and the decisions that they post."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from flask import (
    Blueprint,
    abort,
    flash,
    get_flashed_messages,
    redirect,
    request,
    session,
    url_for,
)
from markupsafe import Markup, escape
from werkzeug import Response

from arguendo import pages
from arguendo.console import site, words
from arguendo.deploy import approvals, disclosures, owner, partners, plan_words
from arguendo.deploy.disclosures import Statement
from arguendo.launch.settings import DEFAULT_EPSILON
from arguendo.results.protection import best_guess
from arguendo_agent.disclosure.ledger import FILE_NAME, upkeep
from arguendo_agent.disclosure.ledger.plans import PlanRecord, Verdict
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, InputError
from arguendo_core.net.fingerprint import fingerprint
from arguendo_core.rules.wording import visible

_PAGE_LENGTH = 50
# In the place of a partner's name, which has no slash.
_EVERY = "/"
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class _Page(Generic[_Item]):
    items: Sequence[_Item]
    number: int
    last: int
    total: int


def _page_of(items: Sequence[_Item]) -> _Page[_Item]:
    last = max(-(-len(items) // _PAGE_LENGTH), 1)
    number = min(max(request.args.get("page", 1, int), 1), last)
    return _Page(items[(number - 1) * _PAGE_LENGTH :][:_PAGE_LENGTH], number, last, len(items))


def _as_text(value: object) -> object:
    """No character of another party's can turn the direction of the text around it."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _sentence(words: str) -> Markup:
    """One of the commands' own messages, which set a command in backticks."""
    words = visible(words.strip())
    first = words.partition(" ")[0]
    words = words[:1].upper() + words[1:] if first.rstrip(",").isalpha() else words
    parts = (words if words.endswith((".", "?", ":")) else f"{words}.").split("`")
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(p) if at % 2 else escape(p) for at, p in enumerate(parts))


def _mark(record: PlanRecord) -> str:
    """A decision names all that was shown, and not only the study's id."""
    return hashlib.sha256(record.proposal.model_dump_json().encode()).hexdigest()


class _Visit:
    """The site as one request finds it."""

    def __init__(self, known: site.Site) -> None:
        self._known = known

    @cached_property
    def config(self) -> AgentConfig:
        return self._known.config()

    @cached_property
    def statement(self) -> Statement:
        return self._known.statement(self.config)

    @property
    def waiting(self) -> list[PlanRecord]:
        return [record for record in self.statement.plans if approvals.waits(self.config, record)]

    def plan(self, study: str) -> PlanRecord:
        for record in self.statement.plans:
            if record.proposal.study == study:
                return record
        return abort(404, "The ledger has no such plan.")


class Views:
    def __init__(self, known: site.Site, by: str) -> None:
        self._known, self._by = known, by
        self._templates = templates = pages.templates(__package__, "console.css")
        templates.finalize = _as_text
        templates.filters.update(sentence=_sentence, clock=disclosures.clock)
        templates.globals.update(
            url_for=url_for, count=text.count, listed=text.listed, title=plan_words.title
        )
        templates.globals.update(longest_name=owner.LONGEST_NAME, every=_EVERY)
        self.style_hash = str(templates.globals["style_hash"])
        self.blueprint = Blueprint("console", __name__)
        self.blueprint.register_error_handler(ArguendoError, self._fault)
        routes: dict[str, Callable[..., str | Response]] = {
            "GET /": self.overview,
            "GET /partners": self.partners,
            "GET /plans": self.plans,
            "GET /plans/<study>": self.plan,
            "GET /runs": self.runs,
            "GET /run": self.run,
            "GET /decisions": self.decisions,
            "GET /ledger.json": self.as_json,
            f"GET /{FILE_NAME}": self.as_database,
            "POST /accept": self.accept,
            "POST /withdraw": self.withdraw,
            "POST /plans/<study>": self.decide,
            "POST /switch": self.switch,
        }
        for route, view in routes.items():
            method, rule = route.split()
            self.blueprint.add_url_rule(rule, view_func=view, methods=[method])

    def _render(self, name: str, visit: _Visit | None, **values: Any) -> str:
        if visit:
            values |= {"config": visit.config, "statement": visit.statement}
            values |= {"waiting": visit.waiting}
        return self._templates.get_template(f"{name}.html").render(
            known=visit is not None,
            form=session["form"],
            by=session.get("by", self._by),
            told=get_flashed_messages(with_categories=True),
            now=disclosures.clock(datetime.now(UTC).isoformat()),
            **values,
        )

    def _fault(self, error: ArguendoError) -> tuple[str, int]:
        return self._render("fault", None, fault=str(error)), 500

    def overview(self) -> str:
        visit = _Visit(self._known)
        config, statement = visit.config, visit.statement
        link = None if statement.pause else site.link(config)
        listed = partners.known(link.keys or {}) if link else {}
        rho, runs = statement.budget.rho_spent, words.runs(statement)
        (certificate,) = site.findings(config, "certificate", study=StudySchema())
        doubted = link and link.refused and certificate.verdict == "ok"  # it may be revoked
        return self._render(
            "overview",
            visit,
            link=link,
            stale=config.policy != self._known.last_config.policy,
            changes=words.Changes.between(statement.partners, listed, config.name),
            standing=words.standing(config, statement.partners),
            findings=[*site.table_findings(config), *([] if doubted else [certificate])],
            budget=words.budget(statement.budget, config.policy.max_epsilon),
            usual_epsilon=DEFAULT_EPSILON,
            guess=best_guess(rho) if rho else "",
            unbounded=sum(run.unbounded for run in runs),
            with_rows=sum(bool(run.record.rows_shared) for run in runs),
            permissions=words.permissions(config),
        )

    def partners(self) -> str:
        visit = _Visit(self._known)
        config, own, link = visit.config, visit.statement.partners, site.link(visit.config)
        keys = link.keys if link.keys is not None else own
        known = partners.known(keys)
        changes = words.Changes.between(own, known, config.name)
        once = {item for one in visit.statement.acceptances for item in one.keys.items()}
        return self._render(
            "partners",
            visit,
            link=link,
            rows=partners.rows(config, keys, own),
            fingerprint=fingerprint(known),
            away=len(keys) - len(known),
            changes=changes,
            withdrawn=[name for name in changes.new if (name, known[name]) in once],
            accepted=sorted(own.keys() - {config.name}),
            standing=words.standing(config, own),
        )

    def plans(self) -> str:
        visit = _Visit(self._known)
        waiting = visit.waiting
        past = [record for record in reversed(visit.statement.plans) if record not in waiting]
        page = _page_of(past)
        standings = [approvals.standing(visit.config, record) for record in page.items]
        return self._render("plans", visit, page=page, standings=standings)

    def plan(self, study: str) -> str:
        visit = _Visit(self._known)
        config, record = visit.config, visit.plan(study)
        plan, waits = record.proposal.plan, approvals.waits(config, record)
        schema = next(one.spec.study for one in plan.analyses if config.name in one.spec.sites)
        return self._render(
            "plan",
            visit,
            record=record,
            waits=waits,
            mark=_mark(record),
            standing=approvals.standing(config, record),
            sections=plan_words.sections(plan, config.name, config.policy),
            keys=approvals.about_keys(config, record, visit.statement.partners),
            table=site.table_findings(config, schema) if waits else [],
        )

    def runs(self) -> str:
        visit = _Visit(self._known)
        statement = visit.statement
        verdict = (
            disclosures.verdict(statement)
            if statement.head or statement.runs or not statement.whole
            else ""
        )
        return self._render("runs", visit, page=_page_of(words.runs(statement)), verdict=verdict)

    def run(self) -> str:
        """The coordinator chooses a run's id, so that is no part of a path."""
        visit = _Visit(self._known)
        for run in words.runs(visit.statement):
            if run.record.run == request.args.get("id"):
                page = _page_of(run.record.entries)
                return self._render("run", visit, run=run, page=page, messages=words.MESSAGES)
        return abort(404, "The ledger has no such run.")

    def decisions(self) -> str:
        visit = _Visit(self._known)
        made = words.decisions(visit.statement, visit.config.name)
        return self._render("decisions", visit, page=_page_of(made))

    def as_json(self) -> Response:
        return _download("ledger.json", _Visit(self._known).statement.model_dump_json().encode())

    def as_database(self) -> Response:
        config = self._known.config()
        with tempfile.TemporaryDirectory() as scratch:
            disclosures.verified_copy(config.state, config.keys).db.close()
            upkeep.back_up(config.state, Path(scratch))
            return _download(FILE_NAME, Path(scratch, FILE_NAME).read_bytes())

    def _decide(self, act: Callable[[_Visit, str], str], then: str, **where: str) -> Response:
        """Carry a decision out, and say on the next page how that went."""
        try:
            by = request.form.get("by")
            if by is not None:
                session["by"] = owner.signed(by)
            flash(act(_Visit(self._known), session.get("by", self._by)), "status")
        except ArguendoError as error:
            flash(f"Nothing was recorded: {error}", "alert")
        return redirect(url_for(f".{then}", **where), 303)  # type: ignore[arg-type]

    def accept(self) -> Response:
        def act(visit: _Visit, by: str) -> str:
            if not (request.form.get("compared") and request.form.get("fingerprint")):
                raise InputError("first compare the fingerprint with every site, and tick the box.")
            keys = partners.listed(visit.config)
            partners.accept(visit.config, keys, request.form["fingerprint"], by)
            return "The partners are accepted, and the ledger says so."

        return self._decide(act, "partners")

    def withdraw(self) -> Response:
        def act(visit: _Visit, by: str) -> str:
            name = request.form["site"]
            partners.withdraw(visit.config, [] if name == _EVERY else [name], by)
            return f"{'Every partner' if name == _EVERY else f'Partner {name}'} is withdrawn."

        return self._decide(act, "partners")

    def decide(self, study: str) -> Response:
        def act(visit: _Visit, by: str) -> str:
            record = visit.plan(study)
            verdict: Any = request.form.get("verdict")
            if verdict not in get_args(Verdict) or request.form.get("mark") != _mark(record):
                raise InputError("read the plan as it now stands, and choose an answer.")
            if not approvals.is_open(visit.config, record, verdict):
                raise InputError(f"the study {approvals.standing(visit.config, record)}.")
            approvals.decide(visit.config, record, verdict, by)
            return f"Study {study} is {verdict}, and the ledger says so."

        return self._decide(act, "plan", study=study)

    def switch(self) -> Response:
        paused = request.form["paused"] != "no"
        config = self._known.last_config  # a slip in the file must not disable the switch
        return self._decide(lambda _, by: owner.switch(config, paused, by), "overview")


def _download(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(content, mimetype="application/octet-stream", headers=headers)
