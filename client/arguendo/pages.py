"""Templates for a page that is one file, with its style and its one script inside."""

import base64
import hashlib
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def templates(package: str, style: str, script: str) -> Environment:
    """Those of a package's folder `templates`, where the `style` and `script` files lie too."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    folder = resources.files(package) / "templates"
    css, js = (Markup((folder / name).read_text("utf-8")) for name in (style, script))
    # The page's content security policy lets this script run, and no other.
    script_hash = base64.b64encode(hashlib.sha256(js.encode()).digest()).decode()
    environment.globals.update(style=css, script=js, script_hash=script_hash)
    return environment
