"""The sponges and trains, from fterm's NOOS files (S-expressions) to JSON."""

import json
import re
from typing import Any

from public_data.tables import Download

FTERM = "https://raw.githubusercontent.com/santiontanon/fterm/master/NOOS"

# The sorts of a case's answer, which is not part of its description.
_ANSWERS = re.compile(r".*-(problem|solution)|order|family|genus|specie")


def _forms(download: Download, name: str) -> list[Any]:
    text = download(f"{FTERM}/{name}.noos").decode("latin-1").lower()
    stack: list[list[Any]] = [[]]
    for token in re.findall(r'#\|.*?\|#|;[^\r\n]*|"[^"]*"|[()]|[^\s();]+', text, re.DOTALL):
        if token == "(":
            stack.append([])
        elif token == ")":
            form = stack.pop()
            stack[-1].append(form)
        elif not token.startswith((";", "#|")):
            stack[-1].append(token)
    return stack[0]


def _sorts(download: Download, domain: str) -> dict[str, str]:
    heads = [form[1] for form in _forms(download, f"{domain}-ontology") if form[0] == "define-sort"]
    return {name: "any" if parent == f"{domain}-ontology" else parent for parent, name in heads}


def _symbols(download: Download, domain: str) -> list[list[str]]:
    return [form[1] for form in _forms(download, f"{domain}-dm") if form[0] == "define"]


def sorts(download: Download, domain: str) -> bytes:
    """Each sort's or symbol's parent. Of two definitions of one name, the first holds."""
    own = _sorts(download, domain)
    parents: dict[str, str | None] = {n: p for n, p in own.items() if not _ANSWERS.fullmatch(n)}
    for sort, _, name in _symbols(download, domain):
        if not _ANSWERS.fullmatch(sort):
            parents.setdefault(name, sort)
    return json.dumps(parents | {"any": None}, indent=1, sort_keys=True).encode()


def cases(download: Download, domain: str, count: int) -> bytes:
    known_sorts = _sorts(download, domain)

    def value(form: Any) -> Any:
        if isinstance(form, str):
            if re.fullmatch(r"-?[\d.]+", form):
                return float(form) if "." in form else int(form)
            return {"@sort": form} if form in known_sorts else form
        (sort, *_), *rest = (part for part in form[1:] if not str(part).startswith("?"))
        if sort == "set":
            members = [value(member) for member in rest]
            return members[0] if len(members) == 1 else members
        node = {"@sort": sort}
        for feature, *given in rest:
            if given and feature != "infront":  # a link between cars, which a tree cannot hold
                values = [value(one) for one in given]
                node[feature] = values if len(values) > 1 or feature == "lcont" else values[0]
        return node

    forms = _forms(download, f"{domain}-cases-{count}")
    episodes = {form[1][-1]: form for form in forms if form[0] == "define-episode"}
    lines = []
    for form in episodes.values():
        if form[1][0].endswith("-problem"):
            problem = value(form)
            answer = problem["solution"]
            label = answer if isinstance(answer, str) else answer["order"]
            lines.append(json.dumps(value(episodes[problem["description"]]) | {"class": label}))
    return "".join(f"{line}\n" for line in lines).encode()
