"""A fit that is stopped anywhere resumes to the model of one that never was."""

import os
import signal
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from skorch import callbacks as skorch

from sksmg import GraphEncoder, NeuralSparseClassifier, SMGClassifier, nodes
from sksmg.datasets import make_noisy_neighbors
from sksmg.training.net import Net
from tests.conftest import ROOT
from tests.estimators.tiny import (
    LABELS,
    X_NEW,
    KillOnce,
    X,
    assert_same,
    column,
    each_estimator,
    fitted,
    target,
    tiny,
)


@pytest.fixture
def steps(monkeypatch):
    """Counts training steps, and presses Ctrl-C after those in `stop_at`."""

    class Steps:
        count, stop_at = 0, ()

    def on_batch_end(net, _, training, **kwargs):
        Steps.count += training
        if training and Steps.count in Steps.stop_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(Net, "on_batch_end", on_batch_end)
    return Steps


def fit_with_stops(model, steps, stops, graphs=X, y=LABELS):
    steps.count, steps.stop_at = 0, stops
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            clone(model).fit(graphs, y)
    return clone(model).fit(graphs, y)


@each_estimator
def test_a_fit_stopped_again_and_again_ends_the_same(cls, steps, tmp_path):
    whole = fitted(cls, max_epochs=4, early_stopping=True)
    model = clone(whole).set_params(checkpoint=tmp_path / "new")
    # An epoch has three steps. Stops in its first, middle and last one each lose that many.
    resumed = fit_with_stops(model, steps, (1, 6, 12), y=target(cls))
    assert steps.count == 12 + 1 + 2 + 3
    assert_same(resumed, whole)
    assert column(resumed, "valid_loss") == column(whole, "valid_loss")
    assert resumed.best_epoch_ == whole.best_epoch_
    assert_same(model.fit(X, target(cls)), whole)
    assert steps.count == 18


@pytest.mark.parametrize("batch_size", ["auto", 16])
def test_a_node_task_resumes(batch_size, steps, tmp_path):
    graph, y = make_noisy_neighbors(60, n_neighbors=4, random_state=0)
    view, model = nodes(graph), tiny(NeuralSparseClassifier, batch_size=batch_size, max_epochs=12)
    whole = clone(model).fit(view[:30], y[:30])
    resumed = fit_with_stops(model.set_params(checkpoint=tmp_path), steps, (9,), view[:30], y[:30])
    assert_same(resumed, whole, view)


@pytest.mark.parametrize(
    "callback",
    [
        skorch.LRScheduler("StepLR", step_size=2),
        skorch.LRScheduler("WarmRestartLR", base_period=2),
        skorch.LRScheduler("LambdaLR", lr_lambda=lambda step: 0.9**step, step_every="batch"),
        skorch.LRScheduler("ReduceLROnPlateau", mode="max", patience=2),
        skorch.EarlyStopping("train_loss", patience=4, lower_is_better=False, load_best=True),
        skorch.Freezer("convs.*"),
    ],
)
def test_callbacks_resume_where_they_were(callback, steps, tmp_path):
    whole = fitted(SMGClassifier, callbacks=[callback], max_epochs=6)
    resumed = fit_with_stops(clone(whole).set_params(checkpoint=tmp_path), steps, (10,))
    assert_same(resumed, whole)
    assert column(resumed, "train_loss") == column(whole, "train_loss")


def test_an_unseeded_ensemble_resumes(steps, tmp_path):
    model = tiny(SMGClassifier, n_estimators=2, random_state=None, checkpoint=tmp_path)
    fit_with_stops(model, steps, (13,))
    assert steps.count == 18 + 1


def test_other_data_or_parameters_never_resume(tmp_path):
    def schedule(function):
        return {"callbacks": [skorch.LRScheduler("LambdaLR", lr_lambda=function)]}

    moved = [X[0].clone(), *X[1:]]
    moved[0].edge_index = moved[0].edge_index.flip(0)
    fits = [
        ({}, {}),
        ({}, {"X": X[:20], "y": LABELS[:20]}),
        ({}, {"X": X[20:], "y": LABELS[20:]}),
        ({}, {"X": moved}),
        ({}, {"y": 1 - LABELS}),
        ({}, {"sample_weight": np.arange(40) + 1}),
        ({}, {"X_val": X_NEW, "y_val": LABELS[:16]}),
        ({}, {"groups": np.arange(40) // 2}),
        ({"lr": 0.1}, {}),
        ({"random_state": 1}, {}),
        ({"encoder": GraphEncoder(scale=False)}, {}),
        (schedule(lambda epoch: 0.5), {}),
        (schedule(lambda epoch: 0.7), {}),
    ]
    for count, (params, data) in enumerate(fits, 1):
        model = tiny(SMGClassifier, checkpoint=tmp_path, max_epochs=1, **params)
        model.fit(**{"X": X, "y": LABELS} | data)
        assert len(list(tmp_path.iterdir())) == count
    fitted(SMGClassifier, checkpoint=str(tmp_path), max_epochs=1, verbose=1, n_jobs=1)
    assert len(list(tmp_path.iterdir())) == len(fits)


def test_a_write_that_is_cut_short_leaves_the_last_whole_checkpoint(monkeypatch, steps, tmp_path):
    def save(state, file, real=torch.save):
        if steps.count < 6:
            return real(state, file)
        file.write(b"half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(torch, "save", save)
        fitted(SMGClassifier, checkpoint=tmp_path)
    (file,) = tmp_path.iterdir()
    file.with_suffix(".left-by-a-kill.partial").write_bytes(b"half")
    resumed = fitted(SMGClassifier, checkpoint=tmp_path)
    assert (steps.count, list(tmp_path.iterdir())) == (12, [file])
    assert_same(resumed, fitted(SMGClassifier))
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(ValueError, match="is damaged"):
        fitted(SMGClassifier, checkpoint=tmp_path)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_process_resumes(steps, tmp_path):
    killer = KillOnce(tmp_path / "killed", epoch=3, spared=os.getpid())
    model = tiny(SMGClassifier, checkpoint=tmp_path, callbacks=[killer], early_stopping=True)
    joblib.dump(model, tmp_path / "model")
    script = (
        "import sys, joblib, torch; from tests.estimators.tiny import X, LABELS;"
        "torch.set_num_threads(1); joblib.load(sys.argv[1]).fit(X, LABELS)"
    )
    child = subprocess.run([sys.executable, "-c", script, tmp_path / "model"], cwd=ROOT)
    assert child.returncode == -signal.SIGKILL
    model.fit(X, LABELS)
    assert steps.count == 3
    assert_same(model, fitted(SMGClassifier, early_stopping=True))
