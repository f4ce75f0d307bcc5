"""The CUDA path: what can be checked without a GPU, and then the tests that need one."""

import pickle

import numpy as np
import pytest
import torch

from sksmg import GraphStore, NeuralSparseClassifier, SMGClassifier, SMGRegressor, nodes
from sksmg.datasets import make_noisy_neighbors
from sksmg.graphs import encoded
from sksmg.nn.step import Step
from sksmg.training import samples
from sksmg.training.devices import resolve_device
from sksmg.training.net import Net
from tests.estimators.tiny import X_NEW, X, each_estimator, fitted, respond, target, tiny

soft_mask = pytest.mark.parametrize("cls", [SMGClassifier, SMGRegressor])
architectures = pytest.mark.parametrize("architecture", ["residual", "paper"])


def test_the_device_follows_what_torch_finds(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == torch.device("cpu")
    with pytest.raises(ValueError, match="finds no CUDA device"):
        fitted(SMGClassifier, device="cuda")
    for name, value in {"is_available": True, "device_count": 2, "current_device": 1}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    assert resolve_device("auto") == resolve_device("cuda") == torch.device("cuda:1")
    with pytest.raises(ValueError, match="only 2 CUDA devices"):
        resolve_device("cuda:2")


@each_estimator
@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), torch.OutOfMemoryError),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), MemoryError),
    ],
)
def test_running_out_of_memory_names_batch_size(cls, error, raised, monkeypatch):
    def fail(*args):
        raise error

    model = fitted(cls)
    monkeypatch.setattr(torch.nn.functional, "linear", fail)
    for call in lambda: fitted(cls), lambda: respond(model):
        with pytest.raises(raised, match="batch_size=16"):
            call()


@soft_mask
@architectures
def test_a_step_reads_no_value_from_the_device(cls, architecture):
    # Tensors on the meta device have no values, so whatever would wait for a GPU raises here.
    model, meta = fitted(cls, architecture=architecture), torch.device("meta")
    store = model._training_samples(model._read(X), np.arange(40), learn=False)[0].to(meta)
    network = model.module_.to(meta).train()
    (batch,) = store.batches([np.arange(8)], meta, np.random.default_rng(0))
    network._training_loss(batch, Step(torch.sum, 0, 0.0))[0].backward()
    assert network.embedding.weight.grad.is_meta


@pytest.mark.gpu
@each_estimator
def test_a_gpu_model_agrees_with_the_cpu_and_loads_without_a_gpu(cls, monkeypatch):
    model = fitted(cls, device="cuda", early_stopping=True)
    on_gpu = respond(model)
    assert next(model.module_.parameters()).is_cuda
    saved = pickle.dumps(model)
    assert b"torch" not in saved
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="using the CPU"):
        np.testing.assert_allclose(respond(pickle.loads(saved)), on_gpu, atol=1e-3)


@pytest.mark.gpu
@soft_mask
def test_training_vectors_and_explanations_agree_with_the_cpu(cls):
    # The two devices draw different noise, so only a network without any can agree in training.
    settings = {"architecture": "paper", "dropout": 0.0}
    on_gpu = respond(fitted(cls, device="cuda", **settings))
    np.testing.assert_allclose(on_gpu, respond(fitted(cls, **settings)), atol=1e-2)
    model, results = fitted(cls), []
    for device in "cpu", "cuda":
        found = model.set_params(device=device).explain(X_NEW)
        parts = [model.transform(X_NEW), *model.node_embeddings(X_NEW, [e.masks for e in found])]
        parts += [a for e in found for a in (e.node_scores, e.edge_scores, e.node_contributions)]
        results.append(np.concatenate([part.ravel() for part in parts]))
    np.testing.assert_allclose(*results, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("batch_size", ["auto", 16])
def test_a_node_task_agrees_with_the_cpu(batch_size):
    graph, y = make_noisy_neighbors(60, n_neighbors=4, random_state=0)
    view = nodes(graph)
    model = tiny(NeuralSparseClassifier, device="cuda", batch_size=batch_size).fit(
        view[:30], y[:30]
    )
    on_gpu = respond(model, view)
    np.testing.assert_allclose(respond(model.set_params(device="cpu"), view), on_gpu, atol=1e-3)


@pytest.mark.gpu
@each_estimator
def test_streamed_batches_train_the_same_model(cls, monkeypatch, tmp_path):
    resident = respond(fitted(cls, device="cuda"))
    monkeypatch.setattr(encoded, "DEVICE_SHARE", 0)
    np.testing.assert_allclose(respond(fitted(cls, device="cuda")), resident, atol=1e-2)
    monkeypatch.setattr(samples, "CHUNK_SIZE", 150)
    model = tiny(cls, device="cuda").fit(GraphStore.write(tmp_path / "store", X), target(cls))
    assert not np.isnan(respond(model)).any()


@pytest.mark.gpu
@architectures
@pytest.mark.parametrize("share", [0.4, 0], ids=["resident", "streamed"])
def test_no_step_waits_on_the_host(architecture, share, monkeypatch):
    def during_steps(mode):
        return lambda *args, **kwargs: torch.cuda.set_sync_debug_mode(mode)

    # The net's own hooks, since a user's callback makes it read each batch's loss.
    monkeypatch.setattr(encoded, "DEVICE_SHARE", share)
    monkeypatch.setattr(Net, "on_batch_begin", during_steps("error"))
    end_pass = Net._end_pass
    monkeypatch.setattr(Net, "_end_pass", lambda *a: (during_steps(0)(), end_pass(*a)))
    try:
        fitted(SMGClassifier, device="cuda", architecture=architecture)
    finally:
        torch.cuda.set_sync_debug_mode(0)
