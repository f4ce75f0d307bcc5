"""skorch's own callbacks, passed to the estimators."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score, make_scorer
from skorch import callbacks as skorch

from sksmg import SMGClassifier, SMGRegressor, masked_scorer
from tests.estimators.tiny import (
    LABELS,
    LABELS_NEW,
    VALUES,
    VALUES_NEW,
    X_NEW,
    X,
    able,
    assert_same,
    column,
    each_classifier,
    each_estimator,
    fitted,
    target,
    tiny,
)


def weights(model):
    return dict(model.module_.named_parameters())


@each_classifier
@pytest.mark.parametrize("caching", [True, False])
def test_scoring_callbacks_see_the_users_labels(cls, caching):
    y, y_val = (np.array(["no", "yes"])[labels] for labels in (LABELS, LABELS_NEW))
    f1 = make_scorer(f1_score, pos_label="yes")
    callbacks = [
        skorch.EpochScoring(f1, name="f1", use_caching=caching),
        skorch.EpochScoring("neg_log_loss", use_caching=caching),
        skorch.BatchScoring("accuracy", use_caching=caching),
        skorch.EpochScoring("roc_auc", on_train=True, use_caching=caching),
    ]
    model = tiny(cls, callbacks=callbacks, early_stopping=False).fit(X, y, X_val=X_NEW, y_val=y_val)
    row = model.history_[-1]
    assert row["f1"] == f1(model, X_NEW, y_val)
    assert row["accuracy"] == model.score(X_NEW, y_val)
    assert row["neg_log_loss"] == pytest.approx(-row["valid_loss"], abs=1e-5)
    assert 0 <= row["roc_auc"] <= 1
    assert_same(model, fitted(cls))


def test_scoring_callbacks_see_the_users_units_and_gaps():
    y, y_val = (np.column_stack([50 * values, values + 9]) for values in (VALUES, VALUES_NEW))
    y_val[::2, 0] = np.nan
    scorer = masked_scorer("neg_mean_absolute_error")
    model = tiny(SMGRegressor, callbacks=[skorch.EpochScoring(scorer)], early_stopping=False)
    row = model.fit(X, y, X_val=X_NEW, y_val=y_val).history_[-1]
    assert row["masked_score"] == pytest.approx(scorer(model, X_NEW, y_val), rel=1e-4)


def test_a_callback_that_needs_validation_data_gets_some_or_an_error():
    model = fitted(SMGClassifier, callbacks=[skorch.EpochScoring("accuracy")])
    assert len(column(model, "accuracy")) == 3
    with pytest.raises(ValueError, match=r"\['EarlyStopping'\] watch validation results"):
        fitted(SMGClassifier, callbacks=[skorch.EarlyStopping()], early_stopping=False)


def test_early_stopping_and_checkpoint_load_their_best_weights(tmp_path):
    stopper = skorch.EarlyStopping(patience=2, threshold=0, load_best=True)
    saver = skorch.Checkpoint(dirname=str(tmp_path), load_best=True)
    data = {"X_val": X_NEW, "y_val": 1 - LABELS_NEW}
    own = able(SMGClassifier, n_iter_no_change=2).fit(X, LABELS, **data)
    for callback, n_epochs in (stopper, len(own.history_)), (saver, own.best_epoch_):
        model = able(SMGClassifier, callbacks=[callback], early_stopping=False)
        assert_same(model.fit(X, LABELS, **data), own)
        assert (model.best_epoch_, len(model.history_)) == (own.best_epoch_, n_epochs)
    assert torch.load(tmp_path / "params.pt").keys() == own.module_.state_dict().keys()


@each_estimator
def test_a_scheduler_replaces_the_schedule(cls):
    stop = ("schedule", skorch.LRScheduler("StepLR", step_size=1, gamma=0.0))
    model = fitted(cls, callbacks=[stop], lr=0.01)
    assert column(model, "event_lr") == [0.01, 0, 0]
    one_epoch = weights(fitted(cls, callbacks=[stop], lr=0.01, max_epochs=1))
    if cls in (SMGClassifier, SMGRegressor):  # the sparsifier's noise follows max_epochs
        assert all(torch.equal(p, one_epoch[name]) for name, p in weights(model).items())


def test_frozen_weights_stay_and_are_thawed_afterwards():
    model = fitted(SMGClassifier, warm_start=True)
    before = weights(model)
    after = weights(model.set_params(callbacks=[skorch.Freezer("convs.*")]).fit(X, LABELS))
    for name in "convs.0.W.weight", "embedding.weight":
        assert torch.equal(after[name], before[name]) == name.startswith("convs")
    assert all(parameter.requires_grad for parameter in after.values())


def test_gradients_are_clipped_before_the_step():
    norms = []

    class Measure(skorch.Callback):
        def on_grad_computed(self, net, named_parameters, **kwargs):
            norms.append(torch.cat([p.grad.ravel() for _, p in named_parameters]).norm())

    fitted(SMGClassifier, callbacks=[skorch.GradientNormClipping(1e-3), Measure()])
    np.testing.assert_allclose(norms, [1e-3] * 9, rtol=1e-3)


@each_estimator
def test_callbacks_print_and_are_never_changed(cls, capsys, tmp_path):
    callbacks = [
        skorch.PrintLog(),
        skorch.ProgressBar(),
        skorch.EarlyStopping(),
        skorch.LRScheduler("ReduceLROnPlateau", monitor="valid_loss"),
        skorch.Freezer("nothing"),
        skorch.Checkpoint(dirname=str(tmp_path), f_pickle="net.pkl"),
    ]
    before = pickle.dumps(callbacks)
    model = tiny(cls, callbacks=callbacks).fit(X, target(cls))
    out, err = capsys.readouterr()
    assert "valid_loss" in out
    assert len(out.splitlines()) == 2 + 3
    assert "%|" in err
    assert model.callbacks is callbacks
    assert pickle.dumps(callbacks) == before


def test_a_callback_may_hold_an_open_file(tmp_path):
    class Log(skorch.Callback):
        def __init__(self, file):
            self.file = file

        def on_epoch_end(self, net, **kwargs):
            self.file.write(str(len(net.history)))

    with (tmp_path / "log").open("w") as file:
        fitted(SMGClassifier, callbacks=[Log(file)])
    assert (tmp_path / "log").read_text() == "123"


@pytest.mark.parametrize("callback", [print, skorch.PrintLog, "loss"])
def test_what_is_no_callback_is_refused(callback):
    with pytest.raises(TypeError, match="instances of skorch's Callback"):
        fitted(SMGClassifier, callbacks=[callback])
