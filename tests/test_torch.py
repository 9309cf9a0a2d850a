"""Inference on tensors, and the loss. With a GPU, the tests that take `device` run on it too."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import matrix_gbp, random_grid

import typicalcut as tc
from typicalcut.cli.main import main

torch = pytest.importorskip("torch", reason="needs the torch extra")

from typicalcut.inference import torch_gbp  # noqa: E402
from typicalcut.torch import TypicalCutLoss, correlations  # noqa: E402

no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=no_gpu)])


def random_case(shape, spread=2.0):
    rng = np.random.default_rng(0)
    weights = rng.normal(0.5, spread, (*shape[:-2], 2, *shape[-2:]))
    return torch.tensor(weights, requires_grad=True), torch.tensor(rng.integers(3, size=shape))


@given(
    st.tuples(st.integers(1, 6), st.integers(1, 7)),
    st.integers(0, 2**16),
    st.sampled_from([2, 3, 6]),
    st.sampled_from([0, -1]),
)
def test_sweeps_follow_the_papers_matrix_updates(shape, seed, q, low):
    graph, sweeps = random_grid(shape, low, 2, seed), seed % 6
    p = correlations(torch.tensor(graph.planes()), temperature=0.8, q=q, sweeps=sweeps).numpy()
    np.testing.assert_allclose(p[graph.present()], matrix_gbp(graph, 0.8, q, sweeps), atol=1e-5)
    assert not p[~graph.present()].any()


@on_each_device
def test_a_batch_matches_the_cpu_path(device):
    graphs = [random_grid((40, 50), low, high) for low, high in [(0, 2), (-1, 3), (-3, 3)]]
    weights = torch.tensor(np.stack([graph.planes() for graph in graphs]), device=device).float()
    weights[:, 0, -1] = weights[:, 1, :, -1] = torch.nan  # no edges are there
    found = correlations(weights)
    assert found.device == weights.device
    for graph, p in zip(graphs, found.cpu().numpy(), strict=True):
        expected = tc.typical_cut(graph, max_iterations=10).correlations.planes()
        np.testing.assert_allclose(p, expected, atol=1e-4)


@on_each_device
@pytest.mark.parametrize("limit", [3, None])
def test_a_masked_graph_gives_what_the_cpu_path_does(device, limit):
    graph = random_grid((30, 40), -1, 2, mask=np.random.default_rng(0).random((30, 40)) < 0.9)
    found = torch_gbp.tensor_gbp(graph, 0.9, 6, limit, device)
    expected = tc.typical_cut(graph, temperature=0.9, max_iterations=limit)
    assert found.converged == expected.converged == (limit is None)
    np.testing.assert_allclose(
        found.correlations.planes(), expected.correlations.planes(), atol=3e-4
    )


def test_a_sweep_compiles_without_breaks():
    edges, messages = torch_gbp.start(random_case((2, 5, 6))[0].detach(), 6, False)
    whole = torch.compile(torch_gbp.sweep, fullgraph=True, backend="eager")
    torch.testing.assert_close(
        whole(edges, messages, 6, 1e-8), torch_gbp.sweep(edges, messages, 6, 1e-8)
    )


@pytest.mark.parametrize("tracked", [False, True])
def test_all_sweeps_share_one_compilation(tracked):
    graphs = []
    torch.compiler.reset()
    sweep = torch.compile(torch_gbp.sweep, backend=lambda graph, _: graphs.append(graph) or graph)
    weights = random_case((2, 5, 6))[0].detach().requires_grad_(tracked)
    edges, messages = torch_gbp.start(weights, 6, False)
    for _ in range(3):
        messages = sweep(edges, messages, 6, 1e-8)
    assert len(graphs) == 1


@no_gpu
def test_threads_may_share_a_gpu():
    graphs = [random_grid((30 + n, 50 + 2 * n), 0, 2, n) for n in range(16)]
    torch.compiler.reset()
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(partial(tc.typical_cut, max_iterations=10, device="cuda"), graphs)
    for graph, result in zip(graphs, found, strict=True):
        expected = tc.typical_cut(graph, max_iterations=10).correlations.planes()
        np.testing.assert_allclose(result.correlations.planes(), expected, atol=1e-4)


def test_gradients_through_the_sweeps():
    weights, labels = random_case((2, 3, 4))
    assert torch.autograd.gradcheck(lambda w: correlations(w, sweeps=3), weights, fast_mode=True)
    assert torch.autograd.gradcheck(
        lambda w: TypicalCutLoss(sweeps=3, ignore=2)(w, labels), weights
    )


def test_equation_9_is_the_gradient_of_the_estimated_likelihood():
    weights, labels = random_case((3, 4), spread=1)
    loss = TypicalCutLoss(objective="likelihood", sweeps=25)
    assert torch.autograd.gradcheck(lambda w: loss(w, labels), weights)


@pytest.mark.parametrize("shape", [(2, 4), (3, 2), (1, 5)])
@pytest.mark.parametrize("ignore", [None, 2])
def test_likelihood_is_exact_on_ladders(shape, ignore):
    weights, labels = random_case(shape)
    known = labels.numpy() != ignore
    down, right = weights.detach().numpy()
    graph = tc.Graph.from_grid([down[:-1], right[:, :-1]], mask=known)
    first, second, values = graph.edges()
    states = np.array(list(itertools.product(range(3), repeat=graph.n_nodes)))
    total = np.exp(-((states[:, first] != states[:, second]) @ values)).sum() / 3 ** (~known).sum()
    expected = (graph.cut_value(labels.numpy()) + np.log(total)) / max(graph.n_edges, 1)
    found = TypicalCutLoss(objective="likelihood", q=3, ignore=ignore)(weights, labels)
    assert found.item() == pytest.approx(expected, rel=1e-5)


def test_marginals_loss_is_the_cross_entropy_of_the_correlations():
    weights, labels = random_case((5, 6))
    down, right = correlations(weights, sweeps=4)
    p = torch.cat([down[:-1].ravel(), right[:, :-1].ravel()])
    same = torch.cat([(labels.diff(dim=axis) == 0).ravel() for axis in (0, 1)])
    loss = pickle.loads(pickle.dumps(TypicalCutLoss(sweeps=4)))
    torch.testing.assert_close(loss(weights, labels), -torch.where(same, p, 1 - p).log().mean())


@on_each_device
@pytest.mark.parametrize("objective", ["marginals", "likelihood"])
def test_extreme_half_precision_weights_keep_a_gradient(device, objective):
    weights, labels = random_case((2, 12, 12), spread=100)
    weights = weights.detach().half().to(device).requires_grad_()
    loss = TypicalCutLoss(objective=objective)(weights, labels.to(device))
    loss.backward()
    assert loss.isfinite() and weights.grad.isfinite().all()
    assert weights.grad[weights.abs() > 50].any()


@no_gpu
@pytest.mark.parametrize("objective", ["marginals", "likelihood"])
def test_fused_gradients_match(objective):
    weights, labels = random_case((2, 20, 30))
    loss = TypicalCutLoss(objective=objective)
    found = torch.autograd.grad(loss(weights.cuda(), labels.cuda()), weights)
    torch.testing.assert_close(found, torch.autograd.grad(loss(weights, labels), weights))


def test_bad_arguments():
    weights, labels = random_case((3, 4))
    with pytest.raises(TypeError, match="tensor of floats, not ndarray"):
        correlations(np.zeros((2, 3, 4)))
    with pytest.raises(ValueError, match=r"2, H, W\), not \(3, 4, 2\)"):
        correlations(torch.zeros(3, 4, 2))
    with pytest.raises(ValueError, match=r"labels must have shape \(3, 4\)"):
        TypicalCutLoss()(weights, labels[None])
    with pytest.raises(TypeError, match="whole numbers"):
        TypicalCutLoss()(weights, labels.float())
    with pytest.raises(ValueError, match="objective must be"):
        TypicalCutLoss(objective="dice")


def test_a_missing_gpu_is_a_clear_error(tmp_path, capsys):
    with pytest.raises(ValueError, match="there is no device 'cuda:99'"):
        tc.typical_cut(random_grid((4, 4)), device="cuda:99")
    with pytest.raises(ValueError, match="device must be"):
        tc.segment(np.zeros((4, 4)), device="gpu")
    tc.write_labels(tmp_path / "a.png", np.eye(8, dtype=int))
    assert main(["segment", str(tmp_path), "-o", str(tmp_path / "out"), "--device", "cuda:99"]) == 1
    assert "there is no device" in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.fixture
def devices_used(monkeypatch):
    """Where there is no GPU, the CPU stands in for it."""
    used, real, has_gpu = [], torch_gbp.tensor_gbp, torch.cuda.is_available()

    def recorded(*arguments):
        used.append(arguments[-1])
        return real(*arguments[:-1], arguments[-1] if has_gpu else "cpu")

    monkeypatch.setattr(torch_gbp, "tensor_gbp", recorded)
    if not has_gpu:
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return used


def test_the_command_reaches_the_device(devices_used, tmp_path):
    image = np.kron([[10, 200], [120, 60]], np.ones((16, 16), int))
    tc.write_labels(tmp_path / "a.png", image)
    words = ["segment", str(tmp_path / "a.png"), "-o", str(tmp_path / "out"), "--model", "paper"]
    assert main([*words, "--device", "cuda"]) == 0 and devices_used == ["cuda"]
    assert tc.metrics.compare(tc.read_labels(tmp_path / "out/a.labels.png"), image).covering == 1


def test_what_cannot_use_a_gpu_says_so(devices_used):
    with pytest.raises(ValueError, match="2D grid"):
        tc.typical_cut(random_grid((3, 3, 3)), device="cuda")
    with pytest.raises(ValueError, match="runs on the CPU"):
        tc.segment(np.zeros((32, 32)), device="cuda")
    with pytest.raises(ValueError, match="device applies to typical cuts"):
        tc.segment(np.zeros((32, 32)), method="normalized", device="cuda")
