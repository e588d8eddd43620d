"""`arguendo ca`: a study's certificates and roster."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arguendo.cli import options
from arguendo_core.errors import InputError

if TYPE_CHECKING:
    from arguendo_core.net.identity import Identity

_DAYS = click.IntRange(1, 36500)

_ca_option = click.option(
    "--ca",
    "ca_folder",
    type=options.PATH,
    default="ca",
    show_default=True,
    metavar="DIR",
    help="The folder of the study's CA.",
)
_ca_days_option = click.option(
    "--days", type=_DAYS, default=3650, show_default=True, help="How long it lasts."
)
_roster_option = click.option(
    "--roster", type=options.PATH, metavar="FILE", help="[default: roster.toml in the CA's folder]"
)


def _domain(context: click.Context, parameter: click.Parameter, domain: str | None) -> str:
    from arguendo_core.net.settings import DEFAULT_DOMAIN, DOMAIN_PATTERN

    if domain is not None and not re.fullmatch(DOMAIN_PATTERN, domain):
        raise click.BadParameter("give a DNS name in small letters, such as study.example.org")
    return domain or DEFAULT_DOMAIN


_party_options = options.together(
    click.argument("role", type=click.Choice(["coordinator", "site", "operator"]), metavar="ROLE"),
    click.argument("name", required=False),
    click.option(
        "--out", required=True, type=options.PATH, metavar="DIR", help="The party's own folder."
    ),
    click.option(
        "--domain",
        callback=_domain,
        metavar="DOMAIN",
        help="The tls.domain of the study's configs.  [default: arguendo.internal]",
    ),
)


def _identity(role: Any, name: str | None) -> "Identity":
    from arguendo_core.net.identity import THE_COORDINATOR, Identity
    from arguendo_core.settings.spec import check_name

    if role == "coordinator":
        if name is not None:
            raise click.UsageError("The coordinator takes no NAME.")
        return THE_COORDINATOR
    if name is None:
        raise click.UsageError(f"Give the {role}'s NAME.")
    try:
        return Identity(role, check_name(name))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="NAME") from error


@click.group()
def ca() -> None:
    """Make a study's certificates, and keep its roster.

    Every party holds a key, and a certificate that names its role: coordinator, site or operator.
    The coordinator admits the sites and operators that the roster lists.

    \b
    Examples:
      arguendo ca create
      arguendo ca enrol coordinator --out coordinator/
      arguendo ca enrol operator ada --out ada/
      arguendo ca enrol site north --out north/
      arguendo ca remove site north
    """


@ca.command()
@_ca_option
@_ca_days_option
def create(ca_folder: Path, days: int) -> None:
    """Make a study's CA.

    Writes ca.pem and ca.key. Whoever holds ca.key can speak as any party, and no service needs it.

    \b
    Example:
      arguendo ca create --ca ca/
    """
    from arguendo_coordinator.membership import authority

    authority.create(ca_folder, days)
    click.echo(f"Made a CA in {ca_folder}. Keep {ca_folder / authority.CA_KEY} secret.")


@ca.command()
@_ca_option
@_ca_days_option
def renew(ca_folder: Path, days: int) -> None:
    """Make the study's CA last longer.

    Writes a new ca.pem for the same key, so every certificate stays valid. Each party must put it
    in the place of its own ca.pem before that expires, and needs no restart.

    \b
    Example:
      arguendo ca renew --ca ca/
    """
    from arguendo_coordinator.membership import authority

    authority.renew(ca_folder, days)
    click.echo(f"Renewed the CA. Send {ca_folder / authority.CA} to every party.")


@ca.command()
@_party_options
def request(role: str, name: str | None, out: Path, domain: str) -> None:
    """Make a key that stays here, and a signing request.

    Run it where the key will be used. ROLE is coordinator, site or operator. Writes request.pem,
    and key.pem unless there is one.

    \b
    Example:
      arguendo ca request site north --out north/
    """
    from arguendo_coordinator.membership import authority

    who = _identity(role, name)
    authority.request(who, out, domain)
    click.echo(
        f"Send {out / authority.REQUEST} to the study's CA. It asks for {who.dns_name(domain)}.\n"
        f"{out / authority.KEY} stays here."
    )


@ca.command()
@_party_options
@click.option(
    "--request",
    "request_file",
    type=options.PATH,
    metavar="FILE",
    help="Sign this request, and make no key.",
)
@_ca_option
@_roster_option
@click.option("--days", type=_DAYS, default=365, show_default=True, help="How long it lasts.")
def enrol(
    role: str, name: str | None, out: Path, ca_folder: Path, roster: Path | None, **settings: Any
) -> None:
    """Certify a party, and add it to the roster.

    ROLE is coordinator, site or operator. Writes cert.pem and ca.pem, and key.pem unless there is
    one or --request is given. Run it again to renew a certificate: a running service takes
    the new one up by itself.

    \b
    Examples:
      arguendo ca enrol coordinator --out coordinator/
      arguendo ca enrol site north --out north/
      arguendo ca enrol site south --request request.pem --out for-south/
    """
    from arguendo_coordinator.membership import authority

    who, roster = _identity(role, name), roster or ca_folder / authority.ROSTER
    for warning in authority.enrol(who, ca_folder, out, roster, **settings):
        click.echo(f"Warning: {warning}", err=True)
    listed = f" and on the roster {roster}" if name else ""
    click.echo(f"Enrolled {who}, in {out / authority.CERT}{listed}.")


@ca.command()
@click.argument("role", type=click.Choice(["site", "operator"]), metavar="ROLE")
@click.argument("name")
@_ca_option
@_roster_option
def remove(role: str, name: str, ca_folder: Path, roster: Path | None) -> None:
    """Take a site or an operator off the roster.

    A coordinator that reads this roster shuts the party out at once, with no restart.

    \b
    Example:
      arguendo ca remove site north --roster coordinator/roster.toml
    """
    from arguendo_coordinator.membership import authority

    who, roster = _identity(role, name), roster or ca_folder / authority.ROSTER
    authority.remove(who, roster)
    click.echo(f"Removed {who} from {roster}.")
    with suppress(InputError):
        if authority.lists(own := ca_folder / authority.ROSTER, who):
            warning = f"{own} still lists {who}. If it is this study's, remove {name} there too."
            click.echo(f"Warning: {warning}", err=True)


@ca.command()
@click.argument("certificate", type=options.PATH)
@_ca_option
@_roster_option
def revoke(certificate: Path, ca_folder: Path, roster: Path | None) -> None:
    """Shut out one certificate of a site or an operator.

    The party keeps its name, and is enrolled again with a new key. Every certificate for the old
    key is revoked. The CA's folder has a copy of each CERTIFICATE, in issued/.

    \b
    Examples:
      arguendo ca revoke north/cert.pem
      arguendo ca revoke ca/issued/north.site.3f9c01ab.pem --roster coordinator/roster.toml
    """
    from arguendo_coordinator.membership import authority

    roster = roster or ca_folder / authority.ROSTER
    name, rosters = authority.revoke(certificate, ca_folder, roster)
    where = " and ".join(map(str, rosters))
    click.echo(f"Revoked that key of {name}, in {where}. Enrol the party again with a new key.")
    if not authority.lists_holder(roster, certificate):
        warning = f"{roster} does not list that party. If the coordinator reads another roster"
        click.echo(f"Warning: {warning}, the key still works: give that one as --roster.", err=True)
