"""How much each method overrates hard speech. The constants come from the fitting side."""

from typing import NamedTuple

from speechbrain_asrperf.estimation.kind import Kind


class Blindness(NamedTuple):
    """The log-odds by which a method overrates the hardest speech, as each measure finds it."""

    strain: float = 0.0
    misfit: float = 0.0


NO_BLINDNESS = Blindness()


def blindness(method: str, kind: Kind, closed_vocabulary: bool, decoded: bool) -> Blindness:
    """Return that of a method.

    Words that were `decoded` for a rehearsal fit better than those that were said. In dictation
    with a large closed vocabulary, one error brings on others.
    """
    if method not in ("rehearsal", "cepstral"):
        return NO_BLINDNESS
    cepstral = method == "cepstral"
    dictation = closed_vocabulary and kind.dictation
    by_strain = 1.8 * cepstral + 1.2 * decoded + 1.2 * dictation
    return Blindness(by_strain, by_strain + 1.2 * (cepstral and dictation))
