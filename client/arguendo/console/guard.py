"""Who may use the console: only a browser that was given its link, and only from its own pages.

The link's secret buys a cookie. A browser sends a host's cookies to all its ports, where another
user of the machine may listen, so the pages and the cookie lie under a path that none can guess.
"""

import secrets

from flask import Blueprint, Flask, abort, redirect, request, session
from werkzeug import Response
from werkzeug.exceptions import HTTPException

MOST_BYTES = 2**14
_SECRET_BYTES = 24
_LOCKED = "This page opens only with the link that `arguendo console` printed when it last started."
_FORGED = "Nothing was done: the request did not come from this console's own page."


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())


def protect(app: Flask, pages: Blueprint, style_hash: str) -> str:
    """Serve the pages, and give the secret. Each form must send the session's `form` back."""
    secret, place, form = (secrets.token_urlsafe(_SECRET_BYTES) for _ in range(3))
    app.config.update(
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME="arguendo",
        SESSION_COOKIE_PATH=f"/{place}/",
        SESSION_COOKIE_SAMESITE="Lax",
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],  # and no name that someone has pointed here
    )
    app.register_blueprint(pages, url_prefix=f"/{place}")

    @app.before_request
    def admit() -> Response | None:
        origin = f"http://{request.host}"
        if request.path == "/" and _same(request.args.get("secret", ""), secret):
            session["form"] = form
            return redirect(f"/{place}/", 303)
        if "form" not in session:
            abort(403, _LOCKED)
        if request.method not in ("GET", "HEAD") and not (
            request.origin == origin and _same(request.form.get("form", ""), form)
        ):
            abort(403, _FORGED)
        return None

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return Response(f"{error.description}\n", error.code, mimetype="text/plain")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = (
            f"default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; "
            "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
        )
        response.headers["Cache-Control"] = "no-store"
        response.headers["Cross-Origin-Opener-Policy"] = "same-origin"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    return secret
