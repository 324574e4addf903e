"""Reading the units of a SpeechBrain model from its tokenizer, label encoder or aligner."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.acoustics.units import Units
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.lexicon import SILENCES


def label_names(tokenizer: Any) -> dict[int, str]:
    """Return the label of each output, from a `tokenizer` as `read_labels` takes it."""
    tokenizer = getattr(tokenizer, "sp", tokenizer)
    if hasattr(tokenizer, "id_to_piece"):
        names = {n: tokenizer.id_to_piece(n) for n in range(tokenizer.vocab_size())}
    elif isinstance(tokenizer, Sequence):
        names = dict(enumerate(tokenizer))
    else:
        names = getattr(tokenizer, "ind2lab", None) or getattr(tokenizer, "lex_ind2lab", {})
    if not names:
        raise InputError("cannot read the model's units: it has no tokenizer or label encoder")
    return names


def read_labels(
    tokenizer: Any, outputs: int, blank_index: int | None, states: int = 1, kind: str | None = None
) -> tuple[Units, Topology]:
    """Name the `outputs` of a model.

    Parameters
    ----------
    tokenizer
        A SentencePiece processor or SpeechBrain's wrapper of one, a label encoder, an
        ``HMMAligner`` that has a lexicon, or a list of labels.
    blank_index
        None for a hybrid model, which has `states` outputs a phone.
    kind
        ``phones`` or ``letters``, where the labels alone would mislead.
    """
    tokenizer, names = getattr(tokenizer, "sp", tokenizer), label_names(tokenizer)
    if outputs % states or (max(names) + 1) * states > outputs or (blank_index or 0) >= outputs:
        raise InputError(
            f"the model has {outputs} outputs, which do not fit {max(names) + 1} labels "
            f"of {states} state(s) each" + f" and blank {blank_index}" * (blank_index is not None)
        )
    symbols = [str(names.get(number, f"<{number}>")) for number in range(outputs // states)]
    blank = silence = None
    if blank_index is None:
        silence = next((s for s in symbols if s.lower() in SILENCES | {"h#"}), None)
    else:
        symbols[blank_index] = blank = "<blank>"
    if hasattr(tokenizer, "id_to_piece"):
        units = Units(
            symbols, "pieces", base64.b64encode(tokenizer.serialized_model_proto()).decode()
        )
    else:
        units = Units.from_labels([s for s in symbols if s != silence], kind)
    return replace(units, symbols=symbols), Topology(tuple(symbols), states, blank, silence)
