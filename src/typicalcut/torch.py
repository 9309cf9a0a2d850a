"""Typical cuts on PyTorch tensors: p(i, j) for batches of grids, and a loss for training networks.

Weights have shape (..., 2, H, W). Channel 0 joins each pixel to the one below, and channel 1 to
the one on its right. Entries whose partner lies outside are ignored.
"""

import math

from typicalcut.core.checks import label_options, positive_number, whole_number
from typicalcut.core.extras import require

require("torch", "torch")

import torch  # noqa: E402
from torch import Tensor  # noqa: E402

from typicalcut.inference import torch_gbp  # noqa: E402

__all__ = ["TypicalCutLoss", "correlations"]

_OBJECTIVES = ("marginals", "likelihood")


def __dir__() -> list[str]:
    return __all__


def correlations(
    weights: Tensor,
    *,
    temperature: float = 1.0,
    q: int = 6,
    sweeps: int = 10,
    fuse: bool | None = None,
) -> Tensor:
    """p(i, j) for each edge, on the device of `weights` and differentiable with respect to them.

    Parameters
    ----------
    weights : tensor of shape (..., 2, H, W)
        The edges down and right from each pixel. Positive attracts, and negative repels.
    temperature, q
        As for `typical_cut`.
    sweeps : int
        Exactly this many are run. Each carries evidence one pixel further.
    fuse : bool, optional
        Whether `torch.compile` makes each sweep one kernel. By default it does on CUDA.

    Returns
    -------
    tensor of shape (..., 2, H, W)
        float32, or float64 if `weights` is. It is 0 where the partner lies outside.
    """
    couplings = _checked(weights) / positive_number("temperature", temperature)
    q, sweeps = whole_number("q", q, minimum=2), whole_number("sweeps", sweeps, minimum=0)
    fuse = weights.is_cuda if fuse is None else fuse
    edges, messages = torch_gbp.start(couplings, q, fuse)
    messages = torch_gbp.after_sweeps(edges, messages, q, sweeps, fuse)
    return torch_gbp.fused(torch_gbp.beliefs, fuse)(edges, messages, q)


class TypicalCutLoss(torch.nn.Module):
    """How badly weights of shape (..., 2, H, W) explain labels of shape (..., H, W), per edge.

    Parameters
    ----------
    objective : {"marginals", "likelihood"}
        "marginals" is the cross-entropy of p(i, j), differentiated through the sweeps.
        "likelihood" is the labelling's negative log-likelihood as GBP estimates it. Its gradient
        is the paper's equation 9, and its memory does not grow with the sweeps.
    q, sweeps, fuse
        As for `correlations`. The temperature is 1. With no sweeps, each edge stands alone.
    ignore : int, optional
        The label that means "not labelled". Those pixels are left out of the grid.
    """

    def __init__(
        self,
        *,
        objective: str = "marginals",
        q: int = 6,
        sweeps: int = 10,
        ignore: int | None = None,
        fuse: bool | None = None,
    ) -> None:
        super().__init__()
        if objective not in _OBJECTIVES:
            raise ValueError(f"objective must be 'marginals' or 'likelihood', not {objective!r}")
        label_options(None, ignore)
        self.objective, self.ignore, self.fuse = objective, ignore, fuse
        self.q = whole_number("q", q, minimum=2)
        self.sweeps = whole_number("sweeps", sweeps, minimum=0)

    def forward(self, weights: Tensor, labels: Tensor) -> Tensor:
        """The mean loss of `weights` over the edges that have `labels` at both ends."""
        weights = _checked(weights)
        _require_labels(labels, weights)
        # Widening first keeps an `ignore` of -1 from matching 255 in uint8.
        labels = labels.long()
        known = torch.ones_like(labels, dtype=torch.bool)
        if self.ignore is not None:
            known = labels != self.ignore
        counted = known.unsqueeze(-3) & _partners(known) & torch_gbp.present(weights)
        same = (labels.unsqueeze(-3) == _partners(labels)).to(weights.dtype)
        weights = torch.where(counted, weights, 0)
        if self.objective == "marginals":
            total = self._cross_entropy(weights, same, counted)
        else:
            total = self._surprise(weights, same) - (~known).sum() * math.log(self.q)
        return total / counted.sum().clamp(min=1)

    def _cross_entropy(self, weights: Tensor, same: Tensor, counted: Tensor) -> Tensor:
        # From log-odds, so that an edge which is sure and wrong still has a gradient.
        log_odds = weights - torch_gbp.heard(self._infer(weights)[1]).log() - math.log(self.q - 1)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            log_odds, same, counted.to(same.dtype), reduction="sum"
        )

    def _surprise(self, weights: Tensor, same: Tensor) -> Tensor:
        with torch.no_grad():
            edges, messages = self._infer(weights)
            slope = torch_gbp.beliefs(edges, messages, self.q) - same
            value = (
                torch_gbp.log_partition(edges, messages, self.q) - (edges.log() * (1 - same)).sum()
            )
        return value.to(weights.dtype) + ((weights - weights.detach()) * slope).sum()

    def _infer(self, weights: Tensor) -> tuple[Tensor, torch_gbp.Sides]:
        fuse = weights.is_cuda if self.fuse is None else self.fuse
        edges, messages = torch_gbp.start(weights, self.q, fuse)
        return edges, torch_gbp.after_sweeps(edges, messages, self.q, self.sweeps, fuse)

    def extra_repr(self) -> str:
        return f"objective={self.objective!r}, q={self.q}, sweeps={self.sweeps}"


def _partners(values: Tensor) -> Tensor:
    return torch.stack([values.roll(-1, -2), values.roll(-1, -1)], dim=-3)


def _checked(weights: Tensor) -> Tensor:
    if not (isinstance(weights, Tensor) and weights.is_floating_point()):
        raise TypeError(f"weights must be a tensor of floats, not {_describe(weights)}")
    if weights.ndim < 3 or weights.shape[-3] != 2 or 0 in weights.shape[-2:]:
        raise ValueError(f"weights must have shape (..., 2, H, W), not {tuple(weights.shape)}")
    # Half precision has too little range for the messages.
    return weights if weights.dtype == torch.float64 else weights.float()


def _require_labels(labels: Tensor, weights: Tensor) -> None:
    if not isinstance(labels, Tensor) or labels.is_floating_point() or labels.is_complex():
        raise TypeError(f"labels must be a tensor of whole numbers, not {_describe(labels)}")
    shape = (*weights.shape[:-3], *weights.shape[-2:])
    if labels.shape != shape:
        raise ValueError(f"labels must have shape {shape}, not {tuple(labels.shape)}")
    if labels.device != weights.device:
        raise ValueError(f"the weights are on {weights.device}, but the labels on {labels.device}")


def _describe(value: object) -> str:
    return str(value.dtype) if isinstance(value, Tensor) else type(value).__name__
