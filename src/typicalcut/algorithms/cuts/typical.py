"""The typical cut: keep the edges whose ends are more often together than apart."""

from functools import partial

from ...foundations.checks import positive_number, whole_number
from ...foundations.graph import Graph, GridGraph, require_graph
from ...foundations.parallel import resolve_workers
from ...foundations.segmentation import EdgeEvidence, Segmentation
from ..inference.grid import grid_gbp
from .linkage import single_linkage, typical_labels


def typical_cut(
    graph: Graph,
    *,
    temperature: float = 1.0,
    q: int = 6,
    method: str | None = None,
    max_iterations: int | None = None,
    min_size: int = 1,
    workers: int | None = None,
) -> Segmentation:
    """Split a graph into the connected components of its edges with p(i, j) ≥ 1/2.

    p(i, j) is the probability that two neighbours share a state, when each node takes one
    of `q` states and an assignment has probability proportional to exp(-cut / temperature).

    Parameters
    ----------
    graph : Graph
    temperature : float
        Higher gives more segments. About 0.06 suits `color_affinity` on photos.
    q : int
        The number of states, at least 2. It does not limit the number of segments.
    method : {"gbp"}, optional
        How to compute p(i, j).
    max_iterations : int, optional
        The most sweeps to run. The paper used 10; the default runs to convergence.
    min_size : int
        Segments with fewer nodes join the neighbour to which they have their surest edge.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    """
    require_graph(graph)
    temperature = positive_number("temperature", temperature)
    q = whole_number("q", q, minimum=2)
    min_size = whole_number("min_size", min_size, minimum=0)
    if max_iterations is not None:
        max_iterations = whole_number("max_iterations", max_iterations, minimum=1)
    if method not in (None, "gbp"):
        raise ValueError(f"method must be 'gbp', not {method!r}")
    if not isinstance(graph, GridGraph) or len(graph.shape) != 2:
        raise ValueError("typical_cut takes 2D grids, not volumes")
    inference = grid_gbp(graph, temperature, q, max_iterations, resolve_workers(workers))
    return Segmentation(
        labels=typical_labels(inference.correlations, min_size),
        method="gbp",
        converged=inference.converged,
        iterations=inference.iterations,
        temperature=temperature,
        _evidence=EdgeEvidence(inference.correlations, partial(single_linkage, min_size=min_size)),
    )
