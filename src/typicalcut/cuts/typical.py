"""The typical cut: keep the edges whose ends are more often together than apart.

References
----------
Blatt, Wiseman and Domany, "Superparamagnetic clustering of data", Physical Review Letters, 1996.
Shental, Zomet, Hertz and Weiss, "Learning and inferring image segmentations using the GBP typical
cut algorithm", ICCV 2003.
"""

from __future__ import annotations

from functools import partial
from typing import TypeGuard

import numpy as np

from typicalcut._numba.threads import resolve_workers
from typicalcut.core.checks import MAX_SIZE, positive_number, whole_number
from typicalcut.core.devices import require_device
from typicalcut.core.edges import axis_offsets
from typicalcut.core.graph import Graph, GridGraph, nodes_kept, require_graph
from typicalcut.core.result import EdgeEvidence, Segmentation
from typicalcut.cuts.linkage import single_linkage, typical_labels
from typicalcut.inference.anchored import anchored
from typicalcut.inference.exact import exact
from typicalcut.inference.general_gbp import general_gbp
from typicalcut.inference.grid_gbp import grid_gbp
from typicalcut.inference.mcmc import sample
from typicalcut.inference.result import Inference

_SAMPLED_EDGES, _SAMPLED_SIGNED_NODES, _SAMPLED_LONG_NODES = 500_000, 2048, 128
_SUMMED_NODES = 16  # Up to here, exact sums are no slower than sampling.
_SPECK = 32


def typical_cut(
    graph: Graph,
    *,
    temperature: float = 1.0,
    q: int = 6,
    method: str | None = None,
    max_iterations: int | None = None,
    min_size: int | None = None,
    rng: int | np.random.Generator = 0,
    workers: int | None = None,
    device: str = "cpu",
) -> Segmentation:
    """Split a graph into the connected components of its edges with p(i, j) ≥ 1/2.

    p(i, j) is the probability that two neighbours share a state, when each node takes one
    of `q` states and an assignment has probability proportional to exp(-cut / temperature).

    Parameters
    ----------
    graph : Graph
        With weights of either sign.
    temperature : float
        Higher gives more segments. About 0.06 suits `color_affinity` on photos.
    q : int
        The number of states, at least 2. It does not limit the number of segments.
    method : {"gbp", "mcmc", "regions", "exact"}, optional
        How to compute p(i, j); `result.method` says which ran. The default is "gbp" on a
        4-connected 2D grid. On other graphs it is "exact" up to 16 nodes, "mcmc" up to 500,000
        edges, and "regions" beyond. If a weight is negative, "mcmc" stops at 2,048 nodes, or at
        128 with long offsets, and volumes skip it. "exact" takes up to 18 nodes.
    max_iterations : int, optional
        The most sweeps to run. The paper used 10; the default runs to convergence.
        "mcmc" runs just this many in each chain, and by default fewer the larger the graph.
    min_size : int, optional
        Segments with fewer nodes join the neighbour to which they have their surest edge.
        By default none do, except that "regions" on a grid with negative weights absorbs
        specks of under 32 nodes.
    rng : int or numpy.random.Generator
        The seed of "mcmc". The other methods draw no random numbers.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    device : str
        "cuda" or "cuda:N" runs "gbp" on a 4-connected 2D grid on a GPU, with the `torch` extra.

    Returns
    -------
    Segmentation
        With p(i, j) in `correlations`.

    Examples
    --------
    >>> graph = tc.Graph.from_sparse([[0, 5, 0], [5, 0, -1], [0, -1, 0]])
    >>> tc.typical_cut(graph, method="exact").labels.tolist()
    [1, 1, 2]
    """
    require_graph(graph)
    temperature = positive_number("temperature", temperature)
    q = whole_number("q", q, minimum=2)
    if min_size is not None:
        min_size = whole_number("min_size", min_size, minimum=0, maximum=MAX_SIZE)
    if max_iterations is not None:
        max_iterations = whole_number("max_iterations", max_iterations, minimum=1)
    workers = resolve_workers(workers)
    if not isinstance(rng, np.random.Generator):
        rng = whole_number("rng", rng, minimum=0)
    method = _default_method(graph) if method is None else method
    require_device(device)
    if device != "cpu":
        if not (method == "gbp" and _is_plain_picture(graph)):
            raise ValueError("only 'gbp' on a 4-connected 2D grid runs on a GPU; leave out device")
        from typicalcut.inference.torch_gbp import tensor_gbp

        inference = tensor_gbp(graph, temperature, q, max_iterations, device)
    elif method == "gbp" and _is_plain_picture(graph):
        inference = grid_gbp(graph, temperature, q, max_iterations, workers)
    elif method == "gbp":
        inference = general_gbp(graph, temperature, q, max_iterations)
    elif method == "mcmc":
        inference = sample(
            graph, temperature, q, max_iterations, np.random.default_rng(rng), workers
        )
    elif method == "regions":
        inference = anchored(graph, temperature, q, max_iterations, workers)
    elif method == "exact":
        inference = exact(graph, temperature, q)
    else:
        raise ValueError(f"method must be 'gbp', 'mcmc', 'regions' or 'exact', not {method!r}")
    if min_size is None:
        min_size = _default_min_size(graph, method)
    return _cut(inference, method, temperature, min_size)


def grid_cut(
    graph: GridGraph,
    temperature: float,
    q: int,
    sweeps: int | None,
    tolerance: float,
    min_size: int,
    workers: int,
) -> Segmentation:
    """The typical cut of a 2D grid: after just `sweeps` of GBP, or else within `tolerance`."""
    inference = grid_gbp(graph, temperature, q, sweeps, workers, 0.0 if sweeps else tolerance)
    return _cut(inference, "gbp", temperature, min_size)


def _cut(inference: Inference, method: str, temperature: float, min_size: int) -> Segmentation:
    return Segmentation(
        labels=typical_labels(inference.correlations, min_size),
        method=method,
        converged=inference.converged,
        iterations=inference.iterations,
        temperature=temperature,
        _evidence=EdgeEvidence(inference.correlations, partial(single_linkage, min_size=min_size)),
    )


def _is_plain_picture(graph: Graph) -> TypeGuard[GridGraph]:
    return isinstance(graph, GridGraph) and graph.offsets == axis_offsets(2)


def _default_method(graph: Graph) -> str:
    if _is_plain_picture(graph):
        return "gbp"
    if nodes_kept(graph) <= _SUMMED_NODES:
        return "exact"
    # A chain long enough to beat "regions" is slow on many edges. With repulsion, chains get
    # stuck, and more segments touch than q states can keep apart; long offsets hasten both.
    most = _SAMPLED_EDGES
    if graph.repulsion:
        if isinstance(graph, GridGraph) and len(graph.shape) == 3:
            return "regions"  # Sampling would take seconds on a tiny volume, for the same segments.
        is_long = isinstance(graph, GridGraph) and np.abs(graph.offsets).max() > 1
        most = _SAMPLED_LONG_NODES if is_long else _SAMPLED_SIGNED_NODES
    return "mcmc" if nodes_kept(graph) <= most and graph.n_edges <= _SAMPLED_EDGES else "regions"


def _default_min_size(graph: Graph, method: str) -> int:
    """In predicted affinities a membrane's voxels repel everything, so each would be a segment."""
    if method == "regions" and isinstance(graph, GridGraph) and graph.repulsion:
        return min(_SPECK, nodes_kept(graph) // 512)
    return 1
