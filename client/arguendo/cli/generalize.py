"""`arguendo generalize`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from arguendo.cli import drive, options
from arguendo.cli.sections import Sectioned
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.settings.merge import MergeSettings
from arguendo_core.settings.spec import RunSpec

_setting = partial(options.setting, of=MergeSettings)
_LINK = ("coordinator", "config", "insecure_plaintext")
# The options that mean nothing for each kind of input.
_UNUSED = {
    "tables": ("sites", *_LINK),
    "saved models": ("sites", *_LINK, "min_group", "base_rules", "metric"),
    "a running coordinator": ("min_group", "in_process"),
}


@click.command(cls=Sectioned)
@click.argument("files", nargs=-1, type=options.PATH, metavar="[FILE...]")
@options.out_option
@options.study_options
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="NAME=SITE,SITE...",
    help="A group that gets a model of its own. Repeat it until every site has a group.",
)
@_setting("cluster", "Group the sites by how far their models agree, or by their number of rules.")
@_setting("clusters", "The most groups that --cluster makes. By default, as many as fit best.")
@_setting("conflicts", "Where rules differ: a vote of all examples so far, or the greater wins.")
@_setting("metric", "How the sites score a model.")
@click.option(
    "--no-evaluate",
    "evaluate",
    flag_value=False,
    default=True,
    help="Only merge: each site sends one model, and none for the ten folds.",
)
@_setting("base_rules", "The most rules in a site's own model.")
@_setting("table_cap", "The most rules in a decision table.")
@options.local_options
@drive.sites_option
@options.operator_options
def generalize(files: tuple[Path, ...], out: Path, **given: Any) -> None:
    """Merge the sites' models, and score who gains by it.

    Each FILE is one site's table, or each is a saved model. With no FILE, the sites of a running
    coordinator take part, and each must set policy.allow_exact. Only models and scores cross sites,
    with no noise. Writes a model for each group, generalization.json and a plot. Saved models need
    no --target, and cannot be scored.

    \b
    Examples:
      arguendo generalize branches/*.csv --target churn --out result/
      arguendo generalize branches/*.csv --target churn --cluster agreement --out result/
      arguendo generalize --target churn --group east=a,b --group west=c,d --out result/
      arguendo generalize north/model.json south/model.json --out merged/
    """
    from arguendo.generalizing.printing import PLOT_FILE, summary
    from arguendo.results import output
    from arguendo_core.formats.generalization import GENERALIZATION_FILE, Generalization

    kind = _kind_of(files)
    _check_options(kind, given["target"])
    output.check_writable(out)
    if kind == "saved models":
        results = _from_models(files, out, given)
    else:
        results = _from_tables(files, given) if files else _from_coordinator(given)
    document = Generalization.model_validate_json(results[GENERALIZATION_FILE])
    if document.metric:
        from arguendo.generalizing.plot import png

        results[PLOT_FILE] = png(document)
    notes = document.notes if kind == "saved models" else output.save(out, results).notes
    click.echo(summary(document, notes, out))


# Saved models name their own target.
next(option for option in generalize.params if option.name == "target").required = False


def _is_model(file: Path) -> bool:
    """A table may be JSON too, so the name does not tell. Its reader reports an unreadable file."""
    with suppress(OSError):
        if file.is_dir():
            return (file / "model.json").is_file()
        if file.is_file():
            with file.open("rb") as opened:
                return b'"arguendo-model"' in opened.read(4096)
    return False


def _kind_of(files: Sequence[Path]) -> str:
    models = [file for file in files if _is_model(file)]
    if others := [file for file in files if models and file not in models]:
        raise InputError(
            f"{models[0]} is a saved model and {others[0]} is not. Give tables or models, not both."
        )
    return "saved models" if models else "tables" if files else "a running coordinator"


def _check_options(kind: str, target: str | None) -> None:
    for option in generalize.params:
        if option.name in _UNUSED[kind] and option.name in options.given():
            raise click.UsageError(f"{option.opts[0]} does not apply to {kind}.")
    if target is None and kind != "saved models":
        raise click.UsageError("Missing option '--target'. Only saved models do without it.")


def _named_groups(listed: Sequence[str], sites: Sequence[str]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for entry in listed:
        name, _, members = (part.strip() for part in entry.partition("="))
        if not members:
            raise InputError(f"--group {entry} names no site. Write it as NAME=SITE,SITE.")
        for site in options.names_in(members):
            if site not in sites:
                raise InputError(f"--group {name}: {site!r} is not one of {', '.join(sites)}.")
            if groups.setdefault(site, name) != name:
                raise InputError(f"{site} is in both {groups[site]} and {name}. Choose one group.")
    return groups


def _spec(sites: Sequence[str], given: dict[str, Any]) -> tuple[RunSpec, StudySchema]:
    from arguendo_coordinator.merging.group import check_groups

    merge = {name: given[name] for name in MergeSettings.model_fields}
    merge["groups"] = _named_groups(given["groups"], sites)
    common = {name: given[name] for name in ("target", "learner", "seed", "max_rules", "schema")}
    spec, study = options.build_spec(sites, strategy="merge", merge=merge, **common)
    check_groups(sites, spec.merge)
    return spec, study


def _from_tables(files: Sequence[Path], given: dict[str, Any]) -> dict[str, bytes]:
    from arguendo.launch import launcher
    from arguendo.results.progress import live_progress

    spec, study = _spec(launcher.site_names(files), given)
    local = {name: given[name] for name in ("in_process", "min_group")}
    with live_progress() as show:
        return launcher.run_files(files, spec, study=study, on_progress=show, **local)


def _from_coordinator(given: dict[str, Any]) -> dict[str, bytes]:
    with options.connect(*(given[name] for name in _LINK)) as control:
        run = control.submit(_spec(drive.chosen_sites(control, given["sites"]), given)[0])
        click.echo(f"Run {run} has started.", err=True)
        return drive.follow(control, run)


def _from_models(files: Sequence[Path], out: Path, given: dict[str, Any]) -> dict[str, bytes]:
    from arguendo.generalizing import saved
    from arguendo_core import text
    from arguendo_learners.registry import check_learner

    models = saved.load_models(files)
    target = next(iter(models.values())).schema.target
    if given["target"] is not None and text.key(given["target"]) != text.key(target):
        raise InputError(f"{files[0]} predicts {target!r}. Leave out --target.")
    spec, _ = _spec(list(models), given | {"target": target, "evaluate": False})
    for learner in spec.learners.values():
        check_learner(learner)
    results = saved.merge_models(models, spec)
    saved.save(out, results, files)
    return results
