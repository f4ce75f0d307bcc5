"""What `fit` promises about seeds, refits, failures and the state of the process."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from skorch.callbacks import Callback, EarlyStopping

from sksmg import GraphEncoder, SMGClassifier, SMGRegressor
from tests.estimators.tiny import (
    ESTIMATORS,
    LABELS,
    VALUES,
    X_NEW,
    Watch,
    X,
    able,
    assert_same,
    column,
    each_estimator,
    fitted,
    respond,
    target,
    tiny,
)


class Fail(Callback):
    def __init__(self, error):
        self.error = error

    def on_epoch_end(self, net, **kwargs):
        if len(net.history) == 2:
            raise self.error


def process_state():
    numpy_state = np.random.get_state()  # noqa: NPY002
    generators = torch.get_rng_state().tolist(), numpy_state[1].tolist(), numpy_state[2]
    return generators, random.getstate(), torch.get_num_threads(), torch.is_grad_enabled()


@each_estimator
def test_the_seed_alone_decides_the_model(cls):
    first = fitted(cls, early_stopping=True)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(123)
        assert_same(fitted(cls, early_stopping=True), first)
    for seed in 1, None:
        other = fitted(cls, early_stopping=True, random_state=seed)
        assert not np.array_equal(respond(other), respond(first))
    for make in np.random.RandomState, np.random.default_rng:
        assert_same(fitted(cls, random_state=make(3)), fitted(cls, random_state=make(3)))


@each_estimator
@pytest.mark.parametrize("seed", [0, None])
def test_the_process_and_the_arguments_are_left_as_they_were(cls, seed):
    graphs, y, weight = copy.deepcopy(X), target(cls).copy(), np.linspace(0, 1, 40)
    encoder, before = GraphEncoder(), process_state()
    model = tiny(cls, random_state=seed, early_stopping=True, encoder=encoder)
    respond(copy.deepcopy(model.fit(graphs, y, sample_weight=weight)), graphs)
    assert process_state() == before
    assert vars(encoder) == vars(GraphEncoder())
    np.testing.assert_array_equal([y, weight], [target(cls), np.linspace(0, 1, 40)])
    for graph, original in zip(graphs, X, strict=True):
        assert graph.keys() == original.keys()
        assert all(torch.equal(graph[name], value) for name, value in original)


def test_fits_in_threads_equal_fits_in_turn():
    jobs = [(cls, seed) for cls in ESTIMATORS for seed in range(2)]

    def run(job):
        return respond(fitted(job[0], random_state=job[1], dropout=0.3))

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, jobs))
    for job, result in zip(jobs, together, strict=True):
        np.testing.assert_array_equal(result, run(job))


@each_estimator
def test_a_second_fit_starts_fresh(cls):
    wider = [(np.ones((3, 3)), np.full((3, 5), float(i))) for i in range(6)]
    model = tiny(cls).fit(wider, [0, 1, 2] * 2).fit(X, target(cls))
    assert_same(model, fitted(cls))
    assert column(model, "epoch") == [1, 2, 3]


@each_estimator
def test_a_warm_start_goes_on_from_the_fitted_weights(cls):
    model = able(cls, warm_start=True, max_epochs=4).fit(X, target(cls))
    model.fit(X, target(cls))
    assert column(model, "epoch") == list(range(1, 9))
    assert model.best_epoch_ == 8
    assert model.history_[4]["train_loss"] < 0.8 * model.history_[0]["train_loss"]
    before = respond(model)
    with pytest.raises(ValueError, match=r"built with \{'hidden_channels': 8\}"):
        model.set_params(hidden_channels=9).fit(X, target(cls))
    np.testing.assert_array_equal(respond(model), before)


def test_a_warm_start_keeps_its_classes_and_its_split():
    model = fitted(
        SMGClassifier, warm_start=True, early_stopping=True, random_state=None, callbacks=[Watch()]
    )
    model.fit(X, LABELS)
    assert model.history_[0]["held_out"] == model.history_[-1]["held_out"]
    assert model.fit(X[::2], LABELS[::2]).classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="label 2, which is not among"):
        model.fit(X, LABELS + 1)


@each_estimator
def test_set_params_after_fit_changes_no_prediction(cls):
    model = fitted(cls)
    before = respond(model)
    model.set_params(
        hidden_channels=3, num_layers=1, dropout=0.9, encoder=GraphEncoder(scale=False)
    )
    others = {"k": 1, "backbone": "gin", "mask": None, "n_estimators": 4, "architecture": "paper"}
    model.set_params(**{name: v for name, v in others.items() if name in model.get_params()})
    np.testing.assert_array_equal(respond(model), before)
    np.testing.assert_array_equal(respond(copy.deepcopy(model)), before)


@each_estimator
def test_device_and_batch_size_apply_at_once_and_the_batch_does_not_matter(cls):
    model = fitted(cls)
    before = respond(model)
    for size in 1, 5, "auto":
        np.testing.assert_allclose(respond(model.set_params(batch_size=size)), before, atol=1e-5)
    with pytest.raises(ValueError, match="batch_size"):
        respond(model.set_params(batch_size=0))
    with pytest.raises(ValueError, match="device='gpu' is unknown"):
        respond(model.set_params(batch_size=4, device="gpu"))


def test_batch_size_bounds_what_the_network_sees():
    model, sizes = fitted(SMGClassifier), []
    model.module_.head.register_forward_hook(lambda module, args, out: sizes.append(len(out)))
    model.set_params(batch_size=6).predict(X_NEW)
    assert sizes == [6, 6, 4]


@each_estimator
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failed_fit_reaches_the_caller_and_changes_nothing(cls, error):
    # skorch's EarlyStopping also raises KeyboardInterrupt, and must not be mistaken for this one.
    callbacks = [Fail(error), EarlyStopping("train_loss")]
    model = tiny(cls, callbacks=callbacks)
    with pytest.raises(error):
        model.fit(X, target(cls))
    with pytest.raises(NotFittedError):
        respond(model)
    assert set(vars(model)) == set(model.get_params(deep=False))
    for warm_start in False, True:
        model = fitted(cls).set_params(callbacks=callbacks, warm_start=warm_start)
        with pytest.raises(error):
            model.fit(X, target(cls)[::-1])
        assert_same(model, fitted(cls))


@each_estimator
def test_a_loss_that_turns_nan_names_the_cause(cls):
    with pytest.raises(ValueError, match=r"learning rate that is too high \(lr=1e\+30\)"):
        fitted(cls, lr=1e30)


@pytest.mark.parametrize("method", ["predict", "transform", "node_embeddings", "explain"])
def test_an_overflow_is_an_error_and_no_nan(method):
    model = SMGRegressor.from_paper(hidden_channels=8, max_epochs=1).fit(X, VALUES)
    huge = np.full((4, 4), 1e30), np.full((4, 3), 1e30)
    with pytest.raises(ValueError, match="overflowed on sample 1"):
        getattr(model, method)([(np.eye(2), np.ones((2, 3))), huge])


@each_estimator
def test_an_error_in_the_validation_data_says_so(cls):
    with pytest.raises(ValueError, match=r"(?s)graph 1.*square.*X_val"):
        tiny(cls).fit(X, target(cls), X_val=[X[0], np.ones((2, 3))], y_val=target(cls)[:2])


@each_estimator
def test_fit_works_in_inference_mode(cls):
    with torch.inference_mode():
        model = fitted(cls)
    assert_same(model, fitted(cls))


def test_a_model_loaded_in_inference_mode_can_explain():
    model = fitted(SMGClassifier)
    with torch.inference_mode():
        loaded = copy.deepcopy(model)
    np.testing.assert_array_equal(*(m.explain(X[:1])[0].node_scores for m in (loaded, model)))


@each_estimator
def test_the_paper_model_fits_where_torch_defaults_to_float64(cls):
    torch.set_default_dtype(torch.float64)
    try:
        model = cls.from_paper(hidden_channels=8, max_epochs=1).fit(X, target(cls))
        assert np.isfinite(respond(model)).any()
    finally:
        torch.set_default_dtype(torch.float32)


@each_estimator
def test_history_has_a_plain_row_per_epoch(cls):
    model = fitted(cls)
    assert [set(row) for row in model.history_] == [{"epoch", "train_loss", "dur"}] * 3
    assert {type(value) for row in model.history_ for value in row.values()} == {int, float}
    assert model.best_epoch_ == 3
    assert not model.module_.training


@each_estimator
def test_only_verbose_prints(cls, capsys):
    respond(fitted(cls))
    assert tuple(capsys.readouterr()) == ("", "")
    loud = fitted(cls, verbose=1)
    shown = capsys.readouterr().err
    assert all(part in shown for part in (cls.__name__, "3/3", "train_loss"))
    assert_same(loud, fitted(cls))


@pytest.mark.parametrize("cls", [SMGClassifier, SMGRegressor])
@pytest.mark.parametrize("architecture", ["residual", "paper"])
def test_bfloat16_learns_about_the_same(cls, architecture):
    full = able(cls, architecture=architecture, max_epochs=4, lr=0.003).fit(X, target(cls))
    half = clone(full).set_params(precision="bfloat16").fit(X, target(cls))
    assert 0 < np.abs(respond(half) - respond(full)).mean() < 0.1
    np.testing.assert_allclose(column(half, "train_loss"), column(full, "train_loss"), rtol=0.1)
    assert {parameter.dtype for parameter in half.module_.parameters()} == {torch.float32}


@each_estimator
def test_torchs_default_type_does_not_matter(cls):
    torch.set_default_dtype(torch.float64)
    try:
        assert not np.isnan(respond(fitted(cls))).any()
    finally:
        torch.set_default_dtype(torch.float32)


def test_the_default_encoder_can_be_searched_without_being_given():
    model = SMGClassifier().set_params(encoder__structural=())
    assert model.encoder.structural == ()
    assert SMGClassifier().encoder is None
