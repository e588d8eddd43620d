"""Patterns in plain words."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from arguendo_core import text
from arguendo_core.data.feature_term import UNBOUNDED, Term

# Given a path and a number there, which may stand for a date.
WriteNumber = Callable[[str, float], str]


def plainly(path: str, value: float) -> str:
    return text.number(value)


@dataclass(frozen=True)
class Wording:
    """The words for the nodes at one path.

    Requirements that one member of a set must meet together stay together, in brackets.
    """

    write_number: WriteNumber
    path: str = ""

    def phrases(self, root: Term) -> list[str]:
        phrases = [f"the row is {sort}" for sort in root.sort[-1:]] + self._features(root, "")
        if root.bounds:
            phrases.append(self._range("facts in the row", *root.bounds))
        return phrases

    def _features(self, term: Term, prefix: str) -> list[str]:
        phrases = []
        for name, members in term.features:
            below = replace(self, path=f"{self.path}.{name}" if self.path else name)
            if len(members) > 1:
                phrases.append(f"{prefix}{name} has {below._members(members)}")
            elif members:
                phrases += below._single(members[0], prefix + name)
        return phrases

    def _single(self, member: Term, subject: str) -> list[str]:
        own = self._value(member)
        if not member.features:
            if member.bounds and not member.sort:
                return [self._range(subject, *member.bounds)]
            return [f"{subject} is {own or 'known'}"]
        if len(member.features) == 1 and not own:
            return self._features(member, f"{subject}.")
        return [f"{subject} {'is' if own else 'has'} {self._member(member)}"]

    def _members(self, members: tuple[Term, ...]) -> str:
        counts = Counter(members)
        others = counts.pop(Term(), 0)
        if not counts:
            return f"at least {others} members"
        parts = [(f"{n} × " if n > 1 else "") + self._member(part) for part, n in counts.items()]
        if others:
            parts.append(f"{others} more")
        return parts[0] if len(parts) == 1 else f"all of {{{', '.join(parts)}}}"

    def _member(self, term: Term) -> str:
        own, inner = self._value(term), " and ".join(self._features(term, ""))
        return f"{own} with ({inner})" if own and inner else own or f"({inner})"

    def _value(self, term: Term) -> str:
        sort = "".join(term.sort[-1:])
        amount = self._range("", *term.bounds) if term.bounds else ""
        return f"{sort} ({amount})" if sort and amount else sort or amount

    def _range(self, subject: str, least: float, greatest: float) -> str:
        """A member of a set is not the subject of a phrase."""
        low, high = (self.write_number(self.path, bound) for bound in (least, greatest))
        if least == greatest:
            return f"{subject} = {low}" if subject else low
        if least == -UNBOUNDED and greatest == UNBOUNDED:
            return f"{subject} is a number" if subject else "a number"
        subject = subject or "a value"
        if least == -UNBOUNDED:
            return f"{subject} <= {high}"
        return f"{subject} >= {low}" if greatest == UNBOUNDED else f"{low} <= {subject} <= {high}"
