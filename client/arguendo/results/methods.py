"""A study's methods, for a manuscript. Each sentence rests on what its files say was done."""

from collections.abc import Iterable, Iterator

from arguendo.models import notes
from arguendo.results import description_tables, footnotes
from arguendo.results.analyses import Finished, StudyResults
from arguendo.results.validation_tables import FOR_LENDERS, MEASURES, horizon
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.data.schema import Schema
from arguendo_core.model.model import Missing, RuleModel

_GAPS = {
    Missing.DROP: "Rows that lacked a predictor were left out.",
    Missing.INDICATOR: (
        "Rows that lacked a predictor were kept: a gap counted as a typical value or the "
        "reference level, and could have a term of its own."
    ),
}


def paragraphs(study: StudyResults) -> list[str]:
    """The rows, the models, their validation, and then the protection and the software."""
    parts = (
        [*_caveats(study), *_rows(study)],
        *(_model(study, own) for own in study.models),
        _validation(study),
        [*_protection(study), *_provenance(study)],
    )
    return [paragraph for sentences in parts if (paragraph := " ".join(sentences))]


def _quoted(names: Iterable[str]) -> str:
    return text.listed((f"“{name}”" for name in dict.fromkeys(names)), most=None)


def _caveats(study: StudyResults) -> Iterator[str]:
    if study.made_up:
        yield made_up.NOTICE
    if study.missing:
        yield f"The study is unfinished: of its plan, {_quoted(study.missing)} gave no results."


def _rows(study: StudyResults) -> Iterator[str]:
    if not study.done:
        return
    sites = text.listed(study.sites, most=8)
    yield f"The data came from {text.count(len(study.sites), 'site')}: {sites}."
    yield from _each(study, {own.name: _eligibility(own) for own in study.done})
    if any(own.metrics.flow for own in study.done):
        yield "A row was left out if it failed one, or lacked a value that would have settled it."
    if study.derived:
        yield f"Each site derived these columns from its own: {'; '.join(study.derived)}."
    yield from _each(study, {own.name: _outcome(own) for own in study.done})
    yield "Rows without an outcome were left out."
    if any(own.spec.person or own.spec.weights for own in study.done):
        yield "So were any without a person or a weight above 0, where an analysis used those."
    if wild := [own.name for own in study.done if own.metrics.rows_wild != 0]:
        yield f"Rows with a value far beyond all the others were left out of {_quoted(wild)}."
    compared = []
    for own in study.descriptions:
        found = own.documents.description
        assert found
        by = ["overall"]
        if found.by_class:
            by.append("by outcome")
        if len(found.by_site) > 1:
            by.append("by site")
        how = f", {text.listed(by)}" if by[1:] else ""
        yield f"We described the rows at {study.where(own)}{how}."
        compared.append(description_tables.methods(found))
    yield from filter(None, dict.fromkeys(compared))


def _each(study: StudyResults, sentences: dict[str, str]) -> Iterator[str]:
    """By analysis. One that does not hold for them all says which it is about."""
    for sentence in filter(None, dict.fromkeys(sentences.values())):
        names = [name for name, own in sentences.items() if own == sentence]
        if len(names) == len(study.done):
            yield f"{sentence}."
        else:
            yield f"In {_quoted(names)}, {sentence[0].lower()}{sentence[1:]}."


def _eligibility(own: Finished) -> str:
    criteria = "; ".join(step.criterion for step in own.metrics.flow[1:])
    return criteria and f"Each site applied the same criteria of eligibility ({criteria})"


def _outcome(own: Finished) -> str:
    family = own.model.family if own.metrics.models else own.spec.family
    schema = Schema(own.spec.target, (), (), study=own.spec.study)
    told = f"The outcome was “{schema.shown(schema.target)}”"
    if family.has_classes:
        found = own.documents.description
        classes = sorted(found.by_class if found else own.model.schema.classes)
        return f"{told} ({', '.join(classes)})" if 1 < len(classes) <= 12 else told
    return f"{told}, {family.described(schema)}"


def _model(study: StudyResults, own: Finished) -> Iterator[str]:
    model, metrics = own.model, own.metrics
    rows = f"{own.counted(own.rows)} at {study.where(own)}"
    kind = model.family.regression(model.schema, not own.noisy, bool(model.site_effects))
    yield f"We fitted {own.subject} to {rows}, by {kind}."
    if own.spec.points:
        yield "It is a card of points, for which a full model was fitted first."
    yield from _terms(own, own.full_model if own.spec.points else model)
    yield from _shrinkage(own)
    yield from _card(own) if own.spec.points else ()
    if model.formula and model.formula.imputations:
        yield next(notes.imputations(model))
    elif model.card and model.missing is Missing.INDICATOR:
        yield (
            "Rows that lacked a predictor were kept: on the card, a gap meets a condition only "
            "where that says so."
        )
    elif model.missing in _GAPS:
        yield _GAPS[model.missing]
    if model.sampling and model.sampling.weights:
        capped = ", with the weights held to a bound" if own.noisy else ""
        yield f"The fit was weighted by “{model.sampling.weights}”{capped}."
    if own.noisy and own.spec.person:
        yield f"Rows with the same “{own.spec.person}” at a site were taken as one person's."
    if model.balanced:
        yield "Its class is picked as if all were equally common, but its risks are not changed."
    yield from notes.constraints(model)
    for note in own.manuscript.errors:
        yield "The 95% intervals are Wald's." if note == footnotes.WALD else note
    if any(check.overall for check in metrics.proportional_hazards):
        yield "We tested whether the hazard ratios change with time."


def _terms(own: Finished, model: RuleModel) -> Iterator[str]:
    spec = own.spec
    if model.formula:
        yield f"The plan gave the formula: {model.formula.text}."
        if model.formula.left_out:
            yield f"The rows could not give {_quoted(model.formula.left_out)}, which it lacks."
        yield from notes.knots(model)
        return
    guidance = spec.guidance
    if guidance.search:
        kinds = "rules" if spec.rules_only else "rules and linear terms"
        yield (
            f"A search of the same rows among {kinds} kept {text.count(model.terms, 'term')}, of "
            f"at most {spec.max_rules:,}."
        )
        if not spec.points:
            yield "No interval allows for that search."
        if spec.kept_out:
            yield f"It could not use {_quoted(spec.kept_out)}."
    else:
        yield "No terms were searched for."
    if guidance.include:
        yield f"The plan named {_quoted(guidance.include)} to be included."
    if guidance.exclude:
        yield f"It ruled out {_quoted(guidance.exclude)}."


def _card(own: Finished) -> Iterator[str]:
    rows = "rows made up from the columns' noisy histograms" if own.noisy else "the same rows"
    kept = text.count(own.model.terms, "condition")
    yield (
        f"For the card, forward selection with swaps kept {kept}, of at most {own.spec.points}, by "
        f"weighted least squares on the full model's score in {rows}. Their weights were rounded "
        "to whole points. The intercept and the worth of a point were then fitted to the outcomes, "
        "with heuristic shrinkage for the selection. The 95% interval of a total's risk allows "
        "approximately for that selection, and for lack of fit."
    )


def _shrinkage(own: Finished) -> Iterator[str]:
    guidance = own.spec.guidance
    if own.noisy:
        yield (
            "The coefficients were estimated from noisy sums, in which each row's part was "
            "bounded, under a prior that draws them towards 0."
        )
    elif guidance.search:
        yield "The coefficients were shrunk by a ridge penalty."
    elif not guidance.penalty:
        held = own.manuscript.separates
        yield "There was no penalty" + (
            ", but for a normal prior on any term that separated the outcomes." if held else "."
        )
    if guidance.penalty:
        yield f"The named terms had a ridge penalty of {guidance.penalty:g}."


def _validation(study: StudyResults) -> Iterator[str]:
    for own in study.scored:
        yield from _scoring(study, own)
    if gaps := [own.name for own in study.scored if own.validation and own.validation.unscored]:
        yield f"Rows that lacked what a prediction needs were left out of {_quoted(gaps)}."
    if untested := [own.name for own in study.models if study.untested(own)]:
        yield f"No validation on new rows alone was made of {_quoted(untested)}."
    found = [own.validation for own in study.scored if own.validation]
    measures = [
        m for name, (m, _) in MEASURES.items() if any(getattr(v.overall, name) for v in found)
    ]
    measures += [m for name, m in FOR_LENDERS.items() if any(getattr(v, name) for v in found)]
    if measures:
        yield f"The measures, with 95% intervals, were: {'; '.join(measures)}."
    if any(v.stability for v in found):
        yield "The population stability index compared the scores with those of the training rows."
    if any(v.between_sites for v in found):
        yield (
            "Those are of the sites' rows together. Where several sites gave figures of their own, "
            "we also made a random-effects meta-analysis (REML, Hartung and Knapp's interval)."
        )


def _scoring(study: StudyResults, own: Finished) -> Iterator[str]:
    found = own.validation
    assert found
    if folds := found.cross_validation:
        how = f"in {folds.folds} folds of each site's rows"
        if folds.left_out:
            grouped = max(map(len, folds.left_out)) > 1
            each = f"of {folds.folds} groups of sites" if grouped else "site"
            how = f"leaving out each {each} in turn"
        search = ", with the search repeated in each fold" if own.spec.guidance.search else ""
        yield f"We cross-validated {own.subject}, {how}{search}."
        if folds.unlearned:
            lost = text.count(len(folds.unlearned), "fold")
            yield f"No model could be learned in {lost}, whose rows were not scored."
    elif own.learns:
        share = f"{100 * own.spec.holdout:g}% of its {'people' if own.spec.person else 'rows'}"
        yield f"Each site held out about {share} at random, and {own.subject} was scored on those."
    else:
        versus = f" and {own.against} on the same rows" if found.comparison else ""
        told = f"We scored {own.subject}{versus} at {study.where(own)}"
        if own.seen:
            yield f"{told}. {own.caveat}"
        elif own.external and own.analysis.model:
            yield f"{told}, which took no part in learning (external validation)."
        elif own.external:  # the same rows may have gone by another site's name
            yield f"{told}. Its file names only other sites as its source (external validation)."
        else:
            yield f"{told}."
        if found.comparison:
            yield "Their differences have paired intervals."
    if found.horizon:
        yield f"Risks were judged at {horizon(found)}."
    if own.model.missing is Missing.IMPUTE:
        yield "In a row that was scored, a gap counted as its column's typical value."
    if found.own_baselines:
        yield "A site whose own baseline the model holds was scored with it."
    if found.subgroups:
        yield f"Scores were also given in subgroups by “{own.spec.subgroups}”."
    if found.weights:
        yield f"The scores were weighted by “{found.weights}”."
    if found.person:
        yield f"The scores' intervals allow for rows that share a “{found.person}”."


def _protection(study: StudyResults) -> Iterator[str]:
    if not study.done:
        return
    if not study.record.deployed:
        yield (
            "All the tables were held in one place, so the exchange between sites was only "
            "rehearsed, and protected no row from whoever held them."
        )
    elif sent := [o.name for o in study.done if o.metrics.rows_shared or o.metrics.omits_rows]:
        yield f"Each table stayed at its site, but sites sent rows to others in {_quoted(sent)}."
    else:
        yield "Each table stayed at its site, and no row left it."
    if exact := [own for own in study.done if not own.noisy]:
        yield from _exact(study, exact)
    if noisy := [own for own in study.done if own.noisy]:
        yield from _noise(study, noisy)
    yield from _masks(study)


def _exact(study: StudyResults, exact: list[Finished]) -> Iterator[str]:
    which = "" if exact == study.done else f" for {_quoted(own.name for own in exact)}"
    yield f"The sites gave exact sums{which}, which have no formal guarantee of privacy."
    group = min(max(site.min_group for site in own.metrics.sites.values()) for own in exact)
    if group > 1:
        yield (
            f"In the tables from exact sums, figures about fewer than {group} rows were withheld, "
            "except a site's size and the numbers of rows that were left out for missing values."
        )


def _noise(study: StudyResults, noisy: list[Finished]) -> Iterator[str]:
    plan = study.plan
    if plan.epsilon is None:
        yield (
            f"The sums for {_quoted(own.name for own in noisy)} had Gaussian noise, but the study "
            "as a whole is not differentially private."
        )
        return
    unit = "person" if plan.person else "row"
    yield (
        "The sites added Gaussian noise to every sum, so that the whole study is differentially "
        f"private for each {unit} at a site, with ε = {plan.epsilon:g} and δ = {plan.delta:g}."
    )
    if study.record.deployed:
        yield "That assumes no more collusion among a site's partners than its policy allows for."
    if (least := min(map(plan.epsilon_at, plan.sites))) < 0.99 * plan.epsilon:
        yield f"At a site that took part in fewer analyses, ε is less, down to {least:.3g}."
    if plan.analyses[1:]:
        each = "; ".join(f"“{own.name}” {own.spec.epsilon:.3g}" for own in plan.analyses)
        yield f"That budget was divided among the analyses, each of which alone has this ε: {each}."
        yield "A site bears only those in which it took part, which compose to less than their sum."


def _masks(study: StudyResults) -> Iterator[str]:
    plain = [own.name for own in study.done if not own.metrics.privacy.masked]
    if len(plain) == len(study.done):
        yield "The sums were not masked."
        return
    yield (
        "Sums over several sites were masked, so that the coordinator could read only their "
        "totals. Figures about one site alone were not masked"
    ) + (f", and nor were the sums for {_quoted(plain)}." if plain else ".")


def _provenance(study: StudyResults) -> Iterator[str]:
    record = study.record
    if approved := record.approved_by:
        if set(approved) == set(study.plan.sites):
            yield "The plan was approved beforehand at every site."
        else:
            yield (
                f"The plan was approved beforehand at {text.listed(approved, most=None)}, and the "
                "other sites' standing policies allowed it."
            )
    yield (f"We used Arguendo {record.software}. The plan's SHA-256 digest is {study.plan.digest}.")
