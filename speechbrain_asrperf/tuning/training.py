"""Training a mixture's weights, and then a weight for each word, to be heard right."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy
import torch

from speechbrain_asrperf.confusability.competition import Competition
from speechbrain_asrperf.confusability.metrics import ConfusionRows
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.language.text import END, UNKNOWN
from speechbrain_asrperf.progress import progress
from speechbrain_asrperf.tuning.rewriting import Reweighter

OBJECTIVES: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "acoustic-perplexity": lambda right: -right.log().mean(),
    "sawer": lambda right: 1 - right.mean(),
}
PENALTIES = {"acoustic-perplexity": 3.0, "sawer": 1.0}
"""Chosen by decoding the fitting side's speech."""
RIVALS = 32
"""Of each word, whose weights count in its sum. The others keep their first probabilities."""
_STEPS = 60
_MOST_LOG_WEIGHT = 12.0


def minimise(
    loss: Callable[[torch.Tensor], torch.Tensor], start: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """Follow the gradient from `start`, by L-BFGS. `step` is each parameter's natural unit."""

    def value_and_gradient(units: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.inference_mode(False), torch.enable_grad():
            parameters = torch.tensor(start + step * units, requires_grad=True)
            value = loss(parameters.clamp(-_MOST_LOG_WEIGHT, _MOST_LOG_WEIGHT))
            return value.item(), step * torch.autograd.grad(value, parameters)[0].numpy()

    found = scipy.optimize.minimize(
        value_and_gradient, 0 * start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}
    )
    return (start + step * found.x).clip(-_MOST_LOG_WEIGHT, _MOST_LOG_WEIGHT)


def perplexity_weights(tasks: Sequence[Task]) -> np.ndarray:
    """Return the mixture of the tasks' models, of one vocabulary, with the least perplexity."""
    known = tasks[0].numbers >= 0
    own = torch.from_numpy(np.exp([task.log_probs[known] for task in tasks]))
    ones = np.ones(len(tasks))
    return scipy.special.softmax(
        minimise(lambda x: -(x.softmax(0) @ own).log().mean(), 0 * ones, ones)
    )


class Trainer:
    """The objective on a text, plus `penalty` times the divergence from where training started."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        rows_of: ConfusionRows,
        smoothing: float,
        objective: str,
        penalty: float,
    ) -> None:
        self._said, self._rows_of, self._smoothing = vocabulary.said, rows_of, smoothing
        self._objective, self._penalty = OBJECTIVES[objective], penalty
        self._blocks = rows_of.blocks(self._said)
        self._tokens = np.concatenate([self._said[w] for words in self._blocks for w in words])

    def mixture_weights(self, tasks: Sequence[Task], start: np.ndarray) -> np.ndarray:
        """The sum over competitors is linear in the models, so each is summed once."""
        competitions, right = [Competition(task, 0.0) for task in tasks], []
        for words in progress(self._blocks, "Comparing words"):
            c, tokens = self._rows_of(words), [self._said[word] for word in words]
            right.append([competition(c, tokens).right for competition in competitions])
        own = torch.from_numpy(np.exp([task.log_probs[self._tokens] for task in tasks]))
        totals, first = own / torch.from_numpy(np.hstack(right)), torch.from_numpy(start)

        def loss(x: torch.Tensor) -> torch.Tensor:
            weights = x.softmax(0)
            heard = self._objective(weights @ own / (weights @ totals + self._smoothing))
            return heard - self._penalty * first @ x.log_softmax(0)

        return scipy.special.softmax(minimise(loss, np.log(start), np.ones(len(start))))

    def word_weights(self, task: Task) -> BackoffModel:
        """Return the task's model, with the best weight on each word."""
        model = task.model
        assert isinstance(model, BackoffModel)
        windows = model.windows(task.sentences)[self._tokens]
        competitors, near, rest = self._competitors(task, model, windows)
        reweighter = Reweighter(model)
        places = reweighter.places(windows)
        # The marks have no sound, so the objective would rob them of their probability.
        free = torch.tensor([word not in (END, UNKNOWN) for word in model.words])

        def loss(x: torch.Tensor) -> torch.Tensor:
            x = x * free
            total, mean = (torch.cat(reweighter.sums(v))[places] for v in (x.exp(), x))
            shares = near * x.exp().index_select(0, competitors.flatten()).view_as(near)
            right = shares[:, 0] / (shares.sum(1) + rest * total)
            return self._objective(right) + self._penalty * (total.log() - mean).mean()

        counts = np.bincount(windows[:, -1], minlength=len(model.words))
        curvature = counts / len(windows) + (1 + self._penalty) * np.exp(model.levels[0].log_prob)
        found = minimise(loss, np.zeros(len(counts)), (curvature + 1e-7) ** -0.5)
        return reweighter.model(found * free.numpy())

    def _competitors(
        self, task: Task, model: BackoffModel, windows: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return each token's word and rivals, their c·p, and all the rest of its sum."""
        competition, parts = Competition(task, self._smoothing), []
        for words in progress(self._blocks, "Finding rivals"):
            c, tokens = self._rows_of(words), [self._said[word] for word in words]
            outcome = competition(c, tokens, RIVALS)
            alike = c.cpu().gather(1, torch.from_numpy(outcome.rivals)).numpy() * (
                outcome.chances > 0
            )
            rows = np.repeat(np.arange(len(words)), [len(some) for some in tokens])
            parts.append((outcome.rivals[rows], alike[rows], outcome.right))
        rivals, alike, right = map(np.concatenate, zip(*parts, strict=True))
        competitors = np.column_stack([windows[:, -1], rivals])
        near = np.exp([model.score(np.column_stack([windows[:, :-1], x])) for x in competitors.T]).T
        near[:, 1:] *= alike
        rest = (near[:, 0] / right - near.sum(1)).clip(min=0)
        return torch.from_numpy(competitors), torch.from_numpy(near.copy()), torch.from_numpy(rest)
