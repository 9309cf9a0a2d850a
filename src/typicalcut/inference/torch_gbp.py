"""Generalized belief propagation on batches of 2D grids in PyTorch. It needs the `torch` extra.

As in `plaquettes`, (y, x) stands for the square whose top left pixel is there. Edges beyond
the grid have g = 1, so squares that hang over it say nothing and every tensor has one shape.
"""

import math
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from typicalcut.core.graph import GridGraph
from typicalcut.inference import rules
from typicalcut.inference.grid_gbp import (
    DEFAULT_SWEEPS,
    ROUND,
    UNDAMPED_SWEEPS,
    sweep_settings,
)
from typicalcut.inference.result import Inference

series, parallel, same_segment = (
    rule.py_func  # type: ignore[attr-defined]
    for rule in (rules.series, rules.parallel, rules.same_segment)
)

Sides = tuple[Tensor, Tensor, Tensor, Tensor]  # left, top, right, bottom

# While one thread compiles, PyTorch refuses calls to compiled functions from the others.
_TURN = threading.Lock()


def present(weights: Tensor) -> Tensor:
    """Where (2, H, W), which holds the edges down and right from each pixel, has an edge."""
    rows, columns = (torch.arange(n, device=weights.device) < n - 1 for n in weights.shape[-2:])
    return torch.stack(torch.broadcast_tensors(rows[:, None], columns))


def ratios(couplings: Tensor, limit: float) -> Tensor:
    """Each edge's g, given W / T as (..., 2, H, W)."""
    return torch.where(present(couplings), -couplings, 0).clamp(-limit, limit).exp()


def _from(values: Tensor, down: int, right: int) -> Tensor:
    """At each square, the value of the one that is this far away, or 1 outside."""
    height, width = values.shape[-2:]
    return (
        pad(values, (1, 1, 1, 1), value=1).narrow(-2, 1 + down, height).narrow(-1, 1 + right, width)
    )


def _sides(edges: Tensor, messages: Sides) -> Sides:
    """Each side of each square, times the message from the square beyond it."""
    left, top = edges.unbind(-3)
    to_left, to_top, to_right, to_bottom = messages
    return (
        parallel(left, _from(to_right, 0, -1)),
        parallel(top, _from(to_bottom, -1, 0)),
        _from(parallel(left, to_left), 0, 1),
        _from(parallel(top, to_top), 1, 0),
    )


def sweep(edges: Tensor, messages: Sides, q: int, lowest: float) -> Sides:
    left, top, right, bottom = _sides(edges, messages)
    flanks, rims = series(left, right, q), series(top, bottom, q)
    return (
        series(rims, right, q).clamp(lowest, 1 / lowest),
        series(flanks, bottom, q).clamp(lowest, 1 / lowest),
        series(rims, left, q).clamp(lowest, 1 / lowest),
        series(flanks, top, q).clamp(lowest, 1 / lowest),
    )


def heard(messages: Sides) -> Tensor:
    """For each edge, the product of its two messages."""
    to_left, to_top, to_right, to_bottom = messages
    down = parallel(to_left, _from(to_right, 0, -1))
    return torch.stack([down, parallel(to_top, _from(to_bottom, -1, 0))], dim=-3)


def beliefs(edges: Tensor, messages: Sides, q: int) -> Tensor:
    return torch.where(present(edges), same_segment(parallel(edges, heard(messages)), q), 0)


def log_partition(edges: Tensor, messages: Sides, q: int) -> Tensor:
    """Kikuchi's estimate of log Z, summed over the batch. It is exact on ladders."""

    def ring(a: Tensor, b: Tensor) -> Tensor:
        return torch.log1p((q - 1) * parallel(a, b))

    left, top, right, bottom = _sides(edges, messages)
    squares = ring(left, right) + ring(top, bottom)
    squares = squares + ring(series(left, right, q), series(top, bottom, q))
    shared = ring(edges, heard(messages))  # Two squares have counted these.
    terms = squares, -shared[..., 0, :, 1:], -shared[..., 1, 1:, :]
    # The overhanging squares bring a row and a column of free pixels.
    free = math.prod(squares.shape[:-2]) * sum(squares.shape[-2:])
    return sum(term.sum(dtype=torch.float64) for term in terms) - free * math.log(q)


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(function)

    def in_turn(*arguments: Any) -> Any:
        with _TURN:
            return compiled(*arguments)

    return in_turn


def fused(function: Callable[..., Any], wanted: bool) -> Callable[..., Any]:
    """`function`, if `wanted` as one kernel that reads and writes each tensor once."""
    return _compiled(function) if wanted else function


def start(couplings: Tensor, q: int, fuse: bool) -> tuple[Tensor, Sides]:
    """The edges' g, and uniform messages."""
    edges = fused(ratios, fuse)(couplings, rules.strongest_coupling(q))
    # Just like those that a sweep returns, or the first sweep would be compiled on its own.
    shape, tracked = edges[..., 0, :, :].shape, edges.requires_grad
    return edges, tuple(edges.new_ones(shape, requires_grad=tracked) for _ in range(4))


def after_sweeps(edges: Tensor, messages: Sides, q: int, sweeps: int, fuse: bool) -> Sides:
    lowest = math.exp(-rules.strongest_coupling(q))
    for _ in range(sweeps):
        messages = fused(sweep, fuse)(edges, messages, q, lowest)
    return messages


def tensor_gbp(
    graph: GridGraph, temperature: float, q: int, max_iterations: int | None, device: str
) -> Inference:
    """As `grid_gbp`. Asking whether messages moved stalls a GPU, so it is done once a round."""
    fuse = device != "cpu"
    weights = torch.tensor(graph.planes(), device=device)
    edges, messages = start((weights.double() / temperature).float(), q, fuse)
    del weights
    settings = sweep_settings(q, graph.repulsion / temperature)
    limit, done, converged = max_iterations or DEFAULT_SWEEPS, 0, False
    while done < limit and not converged:
        old, new = messages, after_sweeps(edges, messages, q, 1, fuse)
        damped = graph.repulsion > 0 and done >= UNDAMPED_SWEEPS
        messages = tuple((a * b).sqrt() for a, b in zip(old, new, strict=True)) if damped else new
        done += 1
        if done % ROUND == 0 or done == limit:
            converged = not any(
                ((b - a).abs() > settings.tolerance * (b + settings.slack)).any()
                for a, b in zip(old, new, strict=True)
            )
    p = fused(beliefs, fuse)(edges, messages, q).cpu().numpy()
    if graph.mask is not None:
        p *= graph.present()
    return Inference(GridGraph(p, graph.offsets, graph.mask), converged, done)
