"""Edit costs that imitate a phone model, and the nearest words that they help to find."""

from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.edit_costs import MAX_COST, EditCosts
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability.chains import Pronunciations
from speechbrain_asrperf.confusability.edit import EditSolver
from speechbrain_asrperf.confusability.pairs import log_xi_of_pairs
from speechbrain_asrperf.confusability.solver import Sounds, log_confusability
from speechbrain_asrperf.errors import InputError

_CONTEXTS = 48
_CANDIDATES_EACH, _LEAST_CANDIDATES = 7, 70


class Nearest(NamedTuple):
    """For each word, the numbers ``(words, top)`` of its nearest words, and their exact log ξ."""

    numbers: torch.Tensor
    log_xi: torch.Tensor


@torch.no_grad()
def edit_costs_of(model: Sounds) -> EditCosts:
    """Return the edit costs that follow from the ξ of words of one and two phones.

    A substitution costs the fall in log ξ from a phone to the other. An insertion or a deletion
    costs the mean fall from a phone to itself with one more, on either side.
    """
    if isinstance(model, EditCosts):
        return model
    model, single = model.to("cpu"), [(phone,) for phone in model.phones]
    alone = log_confusability(model, single, single).clamp(min=-MAX_COST)
    own = alone.diagonal()
    sounding = [n for n, phone in enumerate(model.phones) if phone != model.blank]
    contexts = sounding[:: -(-len(sounding) // _CONTEXTS)]
    insertion, deletion = torch.zeros(2, len(single))
    for context in contexts:
        one = [single[context]]
        two = [x + one[0] for x in single] + [one[0] + x for x in single]
        for total, log_xi in (
            (insertion, log_confusability(model, one, two)),
            (deletion, log_confusability(model, two, one)),
        ):
            total += (own[context] - log_xi.clamp(min=-MAX_COST).view(2, -1).mean(0)) / len(
                contexts
            )
    costs = own[:, None] - alone, insertion, deletion + own
    substitution, insertion, deletion = (x.clamp(0, MAX_COST) for x in costs)
    return EditCosts(
        model.phones, substitution.numpy(), insertion.numpy(), deletion.numpy(), model.info
    )


def nearest_words(model: PhoneModel, words: Pronunciations, top: int = 10) -> Nearest:
    """Find the `top` other words that each of `words` is likeliest to be heard as, best first.

    Edit distance proposes candidates, and exact ξ ranks them, so a true neighbour is now and then
    missed. Memory grows with the number of words, not with its square.

    Examples
    --------
    >>> model = PhoneModel(["a", "b"], [[0.5], [0.5]], [[0.0, -3.0], [-3.0, 0.0]])
    >>> nearest_words(model, [["a"], ["b", "b"], ["b"], ["a", "a"]], top=1).numbers.flatten()
    tensor([3, 2, 1, 0])
    """
    if not 0 < top < len(words):
        raise InputError(f"top must lie between 1 and the {len(words) - 1} other words, not {top}")
    count = max(_CANDIDATES_EACH * top, _LEAST_CANDIDATES)
    candidates = EditSolver(edit_costs_of(model), words).closest(words, count)
    log_xi = log_xi_of_pairs(model, words, candidates)
    order = np.nan_to_num(log_xi)
    order[candidates == np.arange(len(words))[:, None]] = -np.inf
    best = torch.from_numpy(order).topk(top).indices
    numbers, values = (torch.from_numpy(x).gather(1, best) for x in (candidates, log_xi))
    return Nearest(numbers.long().to(model.log_kappa.device), values.to(model.log_kappa))
