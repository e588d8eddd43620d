"""A study's certificates, made with `arguendo ca`, and calls that present them."""

import shutil
from pathlib import Path

import grpc

from arguendo_core.net import pki
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import DEFAULT_DOMAIN
from support.cli import invoke


def tls_in(folder):
    """The [tls] section of the party whose folder this is."""
    return {name: folder / f"{name}.pem" for name in ("ca", "cert", "key")}


class Authority:
    def __init__(self, folder, days=3650):
        self.folder, self.roster = folder, folder / "ca/roster.toml"
        self.command("create", "--days", days)

    def command(self, *arguments):
        done = invoke("ca", *arguments, "--ca", self.folder / "ca")
        assert done.exit_code == 0, done.stderr

    def enrol(self, role, *name, days=365):
        out = self.folder / "-".join([role, *name])
        self.command("enrol", role, *name, "--out", out, "--days", days)
        return tls_in(out)

    def expired(self, role, *name):
        """The party's key, with a certificate that ran out yesterday."""
        tls, who = self.enrol(role, *name), Identity(role, *name)
        out = Path(shutil.copytree(tls["key"].parent, f"{tls['key'].parent}-expired"))
        request = pki.new_request(tls["key"].read_bytes(), who, DEFAULT_DOMAIN)
        ca = [(self.folder / "ca" / file).read_bytes() for file in ("ca.pem", "ca.key")]
        (out / "cert.pem").write_bytes(pki.issue(request, who, DEFAULT_DOMAIN, *ca, days=-1))
        return tls_in(out)


def channel_to(address, server, tls):
    """With none of the product's checks on the caller's side. `tls` may lack a key and cert."""
    pems = [tls[name].read_bytes() for name in ("ca", "key", "cert") if name in tls]
    options = [
        ("grpc.ssl_target_name_override", server.dns_name(DEFAULT_DOMAIN)),
        ("grpc.enable_http_proxy", 0),
    ]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), options)


def outcome(call):
    """A call's status code and details."""
    try:
        call()
    except grpc.RpcError as error:
        return error.code(), error.details()
    return grpc.StatusCode.OK, ""
