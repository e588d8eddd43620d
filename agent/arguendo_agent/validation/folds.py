"""Which of a site's rows each fold leaves out."""

import numpy as np

from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.validation import FOLDS, BeginFold
from arguendo_core.settings.spec import RunSpec


class Folds:
    """Folds come in order, and each row is left out once. `left_out` has the rows of those so far.

    The coordinator names no row: it could otherwise ask with and without one, and subtract.
    """

    def __init__(self, site: str, spec: RunSpec, examples: Examples) -> None:
        self.left_out: list[Examples] = []
        self._site, self._spec, self._examples = site, spec, examples

    def begin(self, fold: BeginFold) -> Examples:
        """The fold's training rows."""
        spec, examples = self._spec, self._examples
        if spec.validation is None or fold.number != len(self.left_out):
            raise ProtocolError("the coordinator sent a BeginFold out of turn")
        # Rows that were left out k times would pass for a group.
        again = self._site in fold.left_out and any(part.size for part in self.left_out)
        if spec.validation == "sites" and not again:
            out = np.full(examples.size, self._site in fold.left_out)
        elif fold.number < FOLDS and not fold.left_out:
            out = self._dealt() == fold.number
        else:
            raise ProtocolError("a malformed BeginFold")
        self.left_out.append(examples.take(np.flatnonzero(out)))
        return examples.take(np.flatnonzero(~out))

    def _dealt(self) -> np.typing.NDArray[np.int64]:
        """In turn, class by class. Sites start at different folds, so that tiny ones even out.

        A person's rows go together.
        """
        examples, spec = self._examples, self._spec
        strata = examples.unit_strata()
        shuffle = np.random.default_rng([spec.seed, FOLDS]).random(len(strata))
        places = np.argsort(np.lexsort((shuffle, strata)))[examples.units]
        return (places + spec.sites.index(self._site)) % FOLDS
