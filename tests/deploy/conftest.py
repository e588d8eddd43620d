import pytest

from support.certificates import Authority, tls_in
from support.deployment import Deployment, toml


def write_table(path, offset):
    """The sites disagree about where `ill` begins, so that a debate has rows to send."""
    rows = (f"{age},{'ill' if age > 40 + offset else 'well'}\n" for age in range(offset, 90, 3))
    path.write_text("age,class\n" + "".join(rows))
    return path


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Real processes with mutual TLS. North and south allow rows, and east exact sums."""
    folder = tmp_path_factory.mktemp("study")
    with Deployment(folder) as study:
        study.authority = authority = Authority(folder)
        study.operator = authority.enrol("operator", "ada")
        study.start_coordinator(
            tls=authority.enrol("coordinator"),
            roster=authority.roster,
            health_socket=folder / "c.sock",
            metrics_listen="127.0.0.1:0",
        )
        policy = {"allow_rows": True, "recipients": ["north", "south", "idle"], "row_budget": 500}
        debating = {"listen": "127.0.0.1:0", "policy": policy}
        for offset, site in enumerate(("north", "south", "east")):
            study.start_agent(
                site,
                write_table(folder / f"{site}.csv", 10 * offset),
                tls=authority.enrol("site", site),
                health_socket=folder / f"{site}.sock",
                **({} if site == "east" else debating),
            )
        study.await_sites()
        link = {"coordinator": study.address, "tls": study.operator}
        (folder / "operator.toml").write_text(toml(link))
        yield study


@pytest.fixture
def site_config(study, tmp_path):
    """Writes a config that is north's, but for the settings given. None takes one out."""

    def write(**settings):
        config = {
            "name": "north",
            "data": {"path": study.folder / "north.csv"},
            "state": tmp_path / "state",
            "coordinator": study.address,
            "tls": tls_in(study.folder / "site-north"),
        } | settings
        (tmp_path / "site.toml").write_text(toml({k: v for k, v in config.items() if v}))
        return tmp_path / "site.toml"

    return write
