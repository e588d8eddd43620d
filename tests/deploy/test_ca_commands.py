"""`arguendo ca`, and a CA that is not ours."""

import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_core.errors import InputError
from arguendo_core.net.credentials import check_own, warnings
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import Tls
from support.certificates import channel_to, outcome, tls_in
from support.cli import invoke
from support.deployment import Deployment


@pytest.fixture
def ca(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert invoke("ca", "create").exit_code == 0
    return lambda *arguments: invoke("ca", *arguments)


def roster(folder):
    return tomllib.loads((folder / "ca/roster.toml").read_text(encoding="utf-8"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["north", 'St. Mary\'s "East"', "Zürich", "x" * 64])
def test_enrolling_gives_a_private_key_a_certificate_and_a_roster_entry(ca, tmp_path, name):
    assert ca("enrol", "site", name, "--out", "home").exit_code == 0
    assert check_own(Tls(**tls_in(tmp_path / "home")), Identity("site", name), listens=True)
    assert roster(tmp_path) == {"version": 1, "sites": [name], "operators": []}
    for key in ("home/key.pem", "ca/ca.key"):
        assert (tmp_path / key).stat().st_mode & 0o777 == 0o600


def test_a_key_made_at_the_site_never_reaches_the_ca(ca, tmp_path):
    ca("request", "site", "north", "--out", "site")
    assert "PRIVATE" not in (tmp_path / "site/request.pem").read_text()
    ca("enrol", "site", "north", "--request", "site/request.pem", "--out", "reply")
    assert sorted(path.name for path in (tmp_path / "reply").iterdir()) == ["ca.pem", "cert.pem"]
    shutil.copytree(tmp_path / "reply", tmp_path / "site", dirs_exist_ok=True)
    assert check_own(Tls(**tls_in(tmp_path / "site")), Identity("site", "north"))


def test_enrolling_again_renews_the_certificate_and_keeps_the_key(ca, tmp_path):
    tls, north = Tls(**tls_in(tmp_path / "north")), Identity("site", "north")
    ca("enrol", "site", "north", "--out", "north", "--days", "10")
    key, first = tls.key.read_bytes(), check_own(tls, north)
    ca("enrol", "site", "north", "--out", "north", "--days", "110")
    assert (check_own(tls, north) - first).days == 100
    assert tls.key.read_bytes() == key
    assert roster(tmp_path)["sites"] == ["north"]


def test_removing_takes_one_role_of_one_name_off_the_roster(ca, tmp_path):
    for role, name in [("site", "ada"), ("site", "north"), ("operator", "ada")]:
        ca("enrol", role, name, "--out", role + name)
    assert ca("remove", "site", "ada").exit_code == 0
    assert roster(tmp_path) == {"version": 1, "sites": ["north"], "operators": ["ada"]}


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_the_comments_of_a_roster_stay(ca, tmp_path, saved):
    text = """\
# Approved by the ethics board.
sites = [
    # The first wave
    "south",  # ask Ada
    "north",
    "west",  # since May
]
operators = ["ada"]  # the statistician
"""
    (tmp_path / "ca/roster.toml").write_text(text, **saved)
    ca("enrol", "site", "east", "--out", "east")
    ca("remove", "site", "north")
    ca("revoke", "east/cert.pem")
    lines = (tmp_path / "ca/roster.toml").read_text().splitlines()
    assert [s for s in lines if "#" in s] == [s for s in text.splitlines() if "#" in s]
    assert roster(tmp_path)["sites"] == ["south", "west", "east"]
    assert len(roster(tmp_path)["revoked"]) == 1


@pytest.mark.parametrize("where", ["ca/roster.toml", "live.toml"])
def test_a_revocation_reaches_the_cas_roster_and_any_other_that_is_written(ca, tmp_path, where):
    ca("enrol", "site", "north", "--out", "north")
    (tmp_path / "live.toml").write_text((tmp_path / "ca/roster.toml").read_text())
    ca("revoke", "north/cert.pem", "--roster", where)
    ca("enrol", "site", "south", "--out", "south", "--roster", "live.toml")
    (key,) = roster(tmp_path)["revoked"]
    assert key in (tmp_path / "live.toml").read_text()


def test_another_studys_roster_is_left_alone(ca, tmp_path):
    ca("create", "--ca", "other")
    ca("enrol", "site", "north", "--out", "north")
    ca("enrol", "site", "north", "--out", "theirs", "--ca", "other")
    before, theirs = contents(tmp_path / "ca"), ("--roster", "other/roster.toml")
    refused = ca("revoke", "theirs/cert.pem")
    assert (refused.exit_code, "is not from the CA in ca" in refused.stderr) == (2, True)
    assert "in other/roster.toml. Enrol" in ca("revoke", "theirs/cert.pem", *theirs).stdout
    assert "ca/roster.toml still lists site north" in ca("remove", "site", "north", *theirs).stderr
    assert contents(tmp_path / "ca") == before


def test_revoking_in_a_roster_that_lacks_the_party_is_warned_of(ca):
    ca("enrol", "site", "south", "--out", "south")
    ca("enrol", "site", "St. Mary", "--out", "mary", "--roster", "live.toml")
    assert "the key still works" in ca("revoke", "mary/cert.pem").stderr
    done = ca("revoke", "mary/cert.pem", "--roster", "live.toml")
    assert ("in live.toml and ca/roster.toml" in done.stdout, done.stderr) == (True, "")


def test_a_revoked_key_is_not_certified_again_but_its_site_is(ca, tmp_path):
    ca("enrol", "site", "north", "--out", "north")
    (copy,) = (tmp_path / "ca/issued").glob("north.site.*.pem")
    assert ca("revoke", copy).exit_code == 0
    refused = ca("enrol", "site", "north", "--out", "north")
    assert (refused.exit_code, "has been revoked" in refused.stderr) == (2, True)
    (tmp_path / "north/key.pem").unlink()
    assert ca("enrol", "site", "north", "--out", "north").exit_code == 0
    assert roster(tmp_path)["sites"] == ["north"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("create", "never replaced"),
        ("enrol site south --out north", "a folder of its own"),
        ("request operator north --out north", "a folder of its own"),
        ("enrol operator west --request west/request.pem --out new", "is for west.site."),
        ("enrol site west --request west/key.pem --out new", "not a PEM certificate or signing"),
        ("enrol site north --request north/cert.pem --out new", "must be a PEM signing request"),
        ("enrol site west --ca nowhere --out new", "arguendo ca create"),
        ("enrol site west --roster north/cert.pem --out new", "not valid TOML"),
        ("enrol site --out new", "Give the site's NAME"),
        ("enrol site a/b --out new", "no slash"),
        ("enrol coordinator main --out new", "takes no NAME"),
        ("enrol coordinator --domain Ünï --out new", "give a DNS name"),
        ("remove site nroth", "It lists: north"),
        ("revoke north/key.pem", "not a PEM certificate"),
        ("revoke north/ca.pem", "not the certificate of a site or an operator"),
        ("renew --days 5", "Give more --days"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(ca, tmp_path, command, message):
    ca("enrol", "site", "north", "--out", "north")
    ca("request", "site", "west", "--out", "west")
    before = contents(tmp_path)
    done = ca(*command.split())
    assert done.exit_code == 2
    assert message in done.stderr
    assert contents(tmp_path) == before


DOMAIN = "study.example.org"
_IS_CA = "basicConstraints=critical,CA:true\nkeyUsage=critical,keyCertSign"


class OpensslCa:
    """An RSA root and an intermediate, as an organisation has them."""

    def __init__(self, folder):
        self.folder = folder
        self.run("req -x509 -newkey rsa:2048 -nodes -subj /CN=Root -keyout root.key -out root.pem")
        self.run(
            "req -newkey rsa:2048 -nodes -subj /CN=Issuing -keyout issuing.key -out issuing.csr"
        )
        self.sign("issuing.csr", "root", "issuing.pem", f"{_IS_CA}\nsubjectKeyIdentifier=0a0b0c")

    def run(self, line):
        subprocess.run(["openssl", *line.split()], cwd=self.folder, check=True, capture_output=True)

    def sign(self, request, signer, out, extensions):
        (self.folder / "extensions").write_text(extensions)
        signing = f"-CA {signer}.pem -CAkey {signer}.key -CAcreateserial -extfile extensions"
        self.run(f"x509 -req -in {request} {signing} -out {out}")

    def bundle(self, *names):
        return "".join((self.folder / name).read_text() for name in names)

    def issue(self, label, usage="clientAuth,serverAuth"):
        """Signs the request in the folder `label`, or else one for a new RSA key there."""
        home = self.folder / label
        if not home.exists():
            home.mkdir()
            files = f"-keyout {label}/key.pem -out {label}/request.pem"
            self.run(f"req -newkey rsa:2048 -nodes -subj /CN=anything {files}")
        names = f"subjectAltName=DNS:host.example.org,DNS:{label}.{DOMAIN}"
        self.sign(
            f"{label}/request.pem", "issuing", "leaf.pem", f"{names}\nextendedKeyUsage={usage}"
        )
        (home / "cert.pem").write_text(self.bundle("leaf.pem", "issuing.pem"))
        (home / "ca.pem").write_text(self.bundle("root.pem"))
        return tls_in(home) | {"domain": DOMAIN}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory, unavailable):
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")
    return OpensslCa(tmp_path_factory.mktemp("openssl"))


@pytest.mark.slow
def test_a_debate_runs_on_the_certificates_of_an_existing_ca(theirs, study, tmp_path):
    # North's key is ours and its certificate theirs. We sign south's with their intermediate.
    home = theirs.folder / "north.site"
    invoke("ca", "request", "site", "north", "--domain", DOMAIN, "--out", home)
    (tmp_path / "ca.pem").write_text(theirs.bundle("root.pem", "issuing.pem"))
    shutil.copy(theirs.folder / "issuing.key", tmp_path / "ca.key")
    (tmp_path / "roster.toml").write_text('sites = ["north"]\noperators = ["ada"]')
    ours = ["--domain", DOMAIN, "--ca", tmp_path, "--out", tmp_path / "south"]
    assert invoke("ca", "enrol", "site", "south", *ours).exit_code == 0
    sites = {
        "north": theirs.issue("north.site"),
        "south": tls_in(tmp_path / "south") | {"domain": DOMAIN},
    }
    with Deployment(tmp_path) as there:
        tls = theirs.issue("coordinator", "serverAuth")
        there.start_coordinator(tls=tls, roster=tmp_path / "roster.toml")
        for site, tls in sites.items():
            rows = {"listen": "127.0.0.1:0", "policy": {"allow_rows": True}}
            there.start_agent(site, study.folder / f"{site}.csv", tls=tls, **rows)
        there.await_sites()
        with there.control(tls=theirs.issue("ada.operator", "clientAuth")) as control:
            assert "model.json" in control.wait(control.submit(there.spec(strategy="radi")))


def test_a_site_needs_server_use_of_its_certificate_only_to_listen(theirs):
    tls, west = Tls(**theirs.issue("west.site", "clientAuth")), Identity("site", "west")
    assert check_own(tls, west)
    with pytest.raises(InputError, match="may not be used for serverAuth"):
        check_own(tls, west, listens=True)


def test_an_intermediate_that_ends_first_is_the_one_named(theirs):
    theirs.run("req -newkey rsa:2048 -nodes -subj /CN=Brief -keyout brief.key -out brief.csr")
    theirs.sign("brief.csr", "root", "brief.pem -days 2", _IS_CA)
    tls = theirs.issue("brief.site")
    theirs.sign("brief.site/request.pem", "brief", "leaf.pem", "extendedKeyUsage=clientAuth")
    tls["cert"].write_text(theirs.bundle("leaf.pem", "brief.pem"))
    assert "'CN=Brief'" in warnings(Tls(**tls))[0]
    assert "expires in 2 days" in warnings(Tls(**tls))[0]


EC = "-newkey ec -pkeyopt ec_paramgen_curve:"
KEYS = {name: EC + name for name in ("P-256", "P-384", "P-521", "brainpoolP256r1", "secp256k1")}
KEYS |= {"Ed25519": "-newkey ed25519", "Ed448": "-newkey ed448", "RSA-PSS": "-newkey rsa-pss"}


def grpc_connects(tls):
    pems = {name: tls[name].read_bytes() for name in ("ca", "key", "cert")}
    server = grpc.server(ThreadPoolExecutor(1))
    try:
        own = grpc.ssl_server_credentials([(pems["key"], pems["cert"])], pems["ca"], True)
        port = server.add_secure_port("127.0.0.1:0", own)
    except RuntimeError:
        return False
    server.start()
    with channel_to(f"127.0.0.1:{port}", Identity("site", "north"), tls) as channel:
        code, _ = outcome(lambda: channel.unary_unary("/no/such")(b"", timeout=60))
    server.stop(0).wait()
    return code is grpc.StatusCode.UNIMPLEMENTED


@pytest.mark.parametrize("holder", ["party", "CA"])
@pytest.mark.parametrize("kind", KEYS)
def test_a_key_is_refused_by_name_just_if_grpc_cannot_use_it(theirs, tmp_path, kind, holder):
    keys = {"party": KEYS["P-256"], "CA": KEYS["P-256"], holder: KEYS[kind]}
    theirs.run(f"req -x509 {keys['CA']} -nodes -subj /CN=Odd -keyout odd.key -out odd.pem")
    theirs.run(f"req {keys['party']} -nodes -subj /CN=north -keyout north.key -out north.csr")
    theirs.sign("north.csr", "odd", "north.pem", "subjectAltName=DNS:north.site.arguendo.internal")
    names = {"ca": "odd.pem", "key": "north.key", "cert": "north.pem"}
    tls = {field: theirs.folder / name for field, name in names.items()}
    if grpc_connects(tls):
        assert check_own(Tls(**tls), Identity("site", "north"), listens=True)
    else:
        with pytest.raises(InputError, match=f"a key of type {kind}, which gRPC cannot use"):
            check_own(Tls(**tls), Identity("site", "north"), listens=True)


def test_a_chain_that_cannot_sign_keys_is_refused_at_start_up(theirs, tmp_path):
    odd = OpensslCa(tmp_path)
    odd.run("req -newkey ed25519 -nodes -subj /CN=Issuing -keyout issuing.key -out issuing.csr")
    odd.sign("issuing.csr", "root", "issuing.pem", _IS_CA)
    config = {"name": "north", "data": {"path": "unread"}, "state": tmp_path / "state"}
    with pytest.raises(InputError, match=r"site north cannot sign the keys that mask .* Use a CA"):
        AgentService(AgentConfig(**config, tls=odd.issue("north.site")))


def test_the_ca_does_not_certify_a_key_that_grpc_cannot_use(theirs, ca):
    theirs.run(f"req {KEYS['P-521']} -nodes -subj /CN=north -keyout big.key -out big.csr")
    done = ca("enrol", "site", "north", "--request", theirs.folder / "big.csr", "--out", "north")
    assert (done.exit_code, "P-521" in done.stderr) == (2, True)


def test_a_key_with_a_passphrase_is_named_and_not_asked_for(theirs):
    tls = theirs.issue("east.site") | {"key": theirs.folder / "locked.pem"}
    theirs.run("pkey -in east.site/key.pem -aes256 -passout pass:secret -out locked.pem")
    with pytest.raises(InputError, match="has a passphrase"):
        check_own(Tls(**tls), Identity("site", "east"))


def test_a_certificate_is_revoked_by_a_chain_that_goes_past_the_ca(theirs, ca, tmp_path):
    theirs.issue("lost.site")
    (tmp_path / "ca/ca.pem").write_text(theirs.bundle("issuing.pem"))
    (tmp_path / "ca/roster.toml").write_text('sites = ["lost"]')
    (tmp_path / "whole.pem").write_text(theirs.bundle("lost.site/cert.pem", "root.pem"))
    done = ca("revoke", "whole.pem")
    assert (done.exit_code, done.stderr, len(roster(tmp_path)["revoked"])) == (0, "", 1)
