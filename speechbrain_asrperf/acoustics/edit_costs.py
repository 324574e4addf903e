"""What it costs to hear one phone for another, to hear one too many, and to miss one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.lexicon import phone_spellings
from speechbrain_asrperf.tables import parse_number, read_table

MAX_COST = 1e4
_COLUMNS = ("spoken", "heard", "cost")


class EditCosts:
    """A cheaper stand-in for a phone model: log ξ is minus the weighted edit distance.

    Parameters
    ----------
    substitution
        ``(spoken phones, heard phones)``, in nats.
    insertion, deletion
        ``(phones,)``: of a heard phone that was not spoken, and of a spoken one that is not heard.
    info
        As for a `PhoneModel`.

    Examples
    --------
    >>> EditCosts(["a", "b"], [[0, 3], [2, 0]], insertion=[4, 4], deletion=[5, 1]).mean_substitution
    2.5
    """

    def __init__(
        self,
        phones: Sequence[str],
        substitution: Any,
        insertion: Any,
        deletion: Any,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self.phones, self.info = tuple(phones), dict(info or {})
        self.topology, size = Topology(self.phones, 1), len(set(phones))
        costs = [np.array(x, np.float32) for x in (substitution, insertion, deletion)]
        if size != len(phones) or [x.shape for x in costs] != [(size, size), (size,), (size,)]:
            raise InputError("edit costs need distinct phones, a square matrix and two vectors")
        if not all(((x >= 0) & (x <= MAX_COST)).all() for x in costs):
            raise InputError(f"edit costs must lie between 0 and {MAX_COST:g}")
        self.substitution, self.insertion, self.deletion = costs

    @property
    def mean_substitution(self) -> float:
        """The mean cost of hearing a phone as another."""
        others = self.substitution.sum() - self.substitution.trace()
        return float(others / max(len(self.phones) ** 2 - len(self.phones), 1))

    def to(self, device: object) -> EditCosts:
        """Return self: edit distances are computed on the CPU."""
        return self


def read_edit_costs(path: PathLike, like: EditCosts) -> EditCosts:
    """Read a table in any unit, and scale it to the mean substitution cost of `like`.

    An empty phone, or ``-``, makes the row an insertion or a deletion. A cost that is not listed is
    that of the reverse edit, or else the largest in the table.
    """
    size, index = len(like.phones), like.topology.index
    numbers = {"": size, "-": size} | {a: index[b] for a, b in phone_spellings(like.phones).items()}
    costs = np.full((size + 1, size + 1), np.nan)
    for line, row in read_table(path):
        if not row.keys() >= set(_COLUMNS):
            raise InputError(f"{path} needs the columns {listing(_COLUMNS)}, not {listing(row)}")
        if unknown := [row[side] for side in _COLUMNS[:2] if row[side] not in numbers]:
            raise InputError(
                f"{path}:{line}: the recogniser has no phone {unknown[0]!r}. "
                f"Its phones are {listing(like.phones, 50)}."
            )
        at = numbers[row["spoken"]], numbers[row["heard"]]
        cost = parse_number(row["cost"], f"{path}:{line}: cost")
        if cost < 0 or not (np.isnan(costs[at]) or costs[at] == cost):
            raise InputError(
                f"{path}:{line}: this cost is negative, or differs from an earlier one"
            )
        costs[at] = cost
    np.fill_diagonal(costs, np.nan_to_num(costs.diagonal()))
    costs = np.where(np.isnan(costs), costs.T, costs)
    costs = np.nan_to_num(costs / (np.nanmax(costs) or 1), nan=1)
    parts = costs[:-1, :-1], costs[-1, :-1], costs[:-1, -1]
    scale = like.mean_substitution / max(EditCosts(like.phones, *parts).mean_substitution, 1e-9)
    substitution, insertion, deletion = ((scale * x).clip(max=MAX_COST) for x in parts)
    return EditCosts(like.phones, substitution, insertion, deletion, like.info)
