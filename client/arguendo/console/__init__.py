"""`arguendo console`: a local web page for a site's steward, over the commands' own code."""

from pathlib import Path

from flask import Flask
from waitress.server import create_server

from arguendo.console import guard
from arguendo.console.site import Site
from arguendo.console.views import Views
from arguendo_core.errors import InputError

_LOOPBACK = "127.0.0.1"


class Console:
    """`link` opens the page, while this object serves it. `by` is the name that it offers."""

    def __init__(self, config: Path, by: str, port: int = 0) -> None:
        self.app = Flask(__name__, static_folder=None)
        views = Views(Site(config), by)
        secret = guard.protect(self.app, views.blueprint, views.style_hash)
        try:
            self._server = create_server(
                self.app, host=_LOOPBACK, port=port, max_request_body_size=guard.MOST_BYTES
            )
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port} ({error.strerror}). Choose another with --port."
            ) from error
        bound = getattr(self._server, "effective_port", port)
        self.link = f"http://{_LOOPBACK}:{bound}/?secret={secret}"

    def serve(self) -> None:
        self._server.run()
