"""Confusability by the definition: the product machine as an explicit matrix.

Nothing here is shared with the package's solvers.
"""

import numpy as np
import scipy.linalg
import torch

from speechbrain_asrperf import PhoneModel


def random_model(seed, phones=6, states=3, spread=8.0, ctc=False):
    """Return a model whose phones are ``p0``, ``p1``, ..., and ``-`` for the blank."""
    rng = np.random.default_rng(seed)
    names = [f"p{n}" for n in range(phones)] + ["-"] * ctc
    size = len(names) * states
    log_kappa = -rng.uniform(0, spread, (size, size)) * (1 - np.eye(size))
    stay = rng.uniform(0.05, 0.9, (len(names), states))
    blank = {"blank": "-", "skip": rng.uniform(0.1, 0.9)} if ctc else {}
    return PhoneModel(names, torch.tensor(stay), torch.tensor(log_kappa), **blank)


def random_words(seed, count, longest, phones=6, shortest=1):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, longest + 1, count)
    return [[f"p{n}" for n in rng.integers(phones, size=length)] for length in lengths]


def word_hmm(model, word):
    """Return a word's states, its transition matrix, and the probability of leaving its end."""
    per_phone = model.stay.shape[1]
    names = list(word)
    if model.blank is not None:
        names = [name for phone in word for name in (phone, model.blank)][:-1]
    states = [model.phones.index(name) * per_phone + k for name in names for k in range(per_phone)]
    stay = model.stay.detach().numpy().ravel()[states]
    moves = np.diag(stay) + np.diag(1 - stay[:-1], 1)
    if model.blank is not None:
        for at in range(0, len(names) - 2, 2):
            if names[at] != names[at + 2]:
                moves[at, at + 2] = moves[at, at + 1] * model.skip
                moves[at, at + 1] *= 1 - model.skip
    return states, moves, 1 - stay[-1]


def oracle_log_xi(model, spoken, heard):
    """Return the log of the (first, last) element of (I − M)⁻¹, with entry and exit weights."""
    (a, a_moves, a_leave), (b, b_moves, b_leave) = word_hmm(model, spoken), word_hmm(model, heard)
    log_kappa = model.log_kappa.detach().double().numpy()[np.ix_(a, b)]
    kappa = np.exp(log_kappa.ravel())
    machine = np.kron(a_moves, b_moves) * kappa
    system = np.eye(len(kappa)) - machine
    start = np.eye(1, len(kappa))[0]
    total = scipy.linalg.solve_triangular(system, start, trans="T")[-1]
    if total < 1e-250:  # Long, unlike words: the same substitution, in extended precision.
        row = start.astype(np.longdouble)
        for state in range(len(row)):
            row[state] /= system[state, state]
            row[state + 1 :] += row[state] * machine[state, state + 1 :]
        total = row[-1]
    with np.errstate(divide="ignore"):
        return float(np.log(total) + np.log(kappa[0] * a_leave * b_leave))


def oracle_matrix(model, spoken, heard):
    return torch.tensor([[oracle_log_xi(model, a, b) for b in heard] for a in spoken], dtype=float)
