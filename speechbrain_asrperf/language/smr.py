"""SMR-perplexity as a torch module."""

import torch

from speechbrain_asrperf.language.perplexity import smr_perplexity


class SMRPerplexity(torch.nn.Module):
    """Square-mean-root perplexity, (mean of p^−½)², pooled over all tokens. Differentiable.

    Examples
    --------
    >>> SMRPerplexity()(torch.full((2, 5), 1 / 8).log())
    tensor(8.0000)
    """

    def forward(self, log_probs: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        """Return a scalar.

        Parameters
        ----------
        log_probs
            Natural-log probabilities of the tokens, sentence ends included, in any shape.
        lengths
            Relative lengths ``(batch,)``, if `log_probs` is a padded ``(batch, tokens)``.
        """
        if lengths is not None:
            width = log_probs.shape[-1]
            position = torch.arange(width, device=log_probs.device)
            log_probs = log_probs[position < (lengths * width).round()[:, None]]
        if not log_probs.numel():
            raise ValueError("SMR-perplexity needs at least one token")
        return smr_perplexity(log_probs, torch.ones_like(log_probs))
