"""Templates for a page that is one file, with its style and its one script inside."""

import base64
import hashlib
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def templates(package: str, style: str, script: str | None = None) -> Environment:
    """Those of a package's folder `templates`, where the `style` and `script` files lie too."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    folder = resources.files(package) / "templates"
    for kind, name in {"style": style, "script": script}.items():
        content = Markup((folder / name).read_text("utf-8") if name else "")
        # By this, the page's content security policy can let it take effect, and no other.
        digest = base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
        environment.globals.update({kind: content, f"{kind}_hash": digest})
    return environment
