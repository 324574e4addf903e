"""The states of an acoustic model, and how they are strung into words."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from speechbrain_asrperf.errors import InputError


@dataclass(frozen=True)
class Topology:
    """Which column of a model's frame scores belongs to which phone.

    Phones are opaque, case-sensitive symbols; they may be letters or word pieces. State `k` of
    phone number `p` has the index ``p * states + k``.

    Attributes
    ----------
    blank
        The CTC blank, which may stand between two phones and must between two that are the same.
    silence
        The phone that may stand between words, in a model without a blank.
    """

    phones: tuple[str, ...]
    states: int
    blank: str | None = None
    silence: str | None = None

    @cached_property
    def index(self) -> dict[str, int]:
        return {phone: number for number, phone in enumerate(self.phones)}

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.phones) * self.states

    @property
    def pause(self) -> str | None:
        """The phone that the model gives to a pause."""
        return self.silence if self.blank is None else self.blank

    def pauses(self, separator: Iterable[str]) -> list[int]:
        """Return the numbers of the phones that are no speech: `pause`, then the `separator`."""
        return [self.index[name] for name in (self.pause, *separator) if name is not None]

    def numbers(self, phones: Iterable[str]) -> list[int]:
        try:
            return list(map(self.index.__getitem__, phones))
        except KeyError as error:
            raise InputError(f"the phone model has no phone {error.args[0]!r}") from None
