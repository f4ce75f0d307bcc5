"""A `GraphStore` as X, loaded whole or streamed in chunks."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

from sksmg import GraphEncoder, GraphStore, SMGClassifier
from sksmg.graphs.inputs import as_input
from sksmg.training import samples
from tests.estimators.tiny import (
    LABELS,
    X,
    assert_same,
    each_classifier,
    each_estimator,
    fitted,
    respond,
    target,
    tiny,
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return GraphStore.write(tmp_path_factory.mktemp("store") / "graphs", iter(X))


@each_estimator
def test_a_store_gives_the_model_of_its_list(cls, store):
    model = tiny(cls, early_stopping=True).fit(store, target(cls))
    assert_same(model, fitted(cls, early_stopping=True))
    np.testing.assert_allclose(respond(model, store[5:]), respond(model, X[5:]), atol=1e-6)


@each_estimator
def test_streaming_reads_small_chunks_and_trains_the_same_model(cls, store, monkeypatch):
    # The encoder sees one chunk, so only one that learns no scale can be the same.
    settings = {"encoder": GraphEncoder(structural=(), scale=False), "architecture": "paper"}
    settings |= {"batch_size": 4, "early_stopping": True, "max_epochs": 2}
    whole, sizes, load = fitted(cls, **settings), [], samples.StreamedSamples.load
    expected = respond(whole, X)
    monkeypatch.setattr(samples, "CHUNK_SIZE", 100)
    monkeypatch.setattr(
        samples.StreamedSamples, "load", lambda *a: sizes.append(len(a[1])) or load(*a)
    )
    streamed = tiny(cls, **settings).fit(store, target(cls))
    np.testing.assert_allclose(respond(streamed, store), expected, atol=1e-4)
    assert 4 < max(sizes) < 12


@each_estimator
def test_the_defaults_stream_with_weights_validation_and_checkpoints(
    cls, store, monkeypatch, tmp_path
):
    monkeypatch.setattr(samples, "CHUNK_SIZE", 100)
    y, model = target(cls), tiny(cls, checkpoint=tmp_path, max_epochs=2)
    for count, rows in [(1, slice(0, 20)), (2, slice(2, 22)), (2, slice(0, 20))]:
        model.fit(store[rows], y[rows], np.arange(20), X_val=store[24:], y_val=y[24:])
        assert len(list(tmp_path.iterdir())) == count
    np.testing.assert_allclose(respond(model, store), respond(model, X), atol=1e-5)


@each_classifier
def test_cross_validation_slices_a_store(cls, store):
    found = (
        cross_val_predict(tiny(cls), x, LABELS, cv=2, method="predict_proba") for x in (store, X)
    )
    np.testing.assert_allclose(*found, atol=1e-6)


def test_a_worker_is_sent_no_graphs_of_a_streamed_store(store):
    assert len(pickle.dumps(as_input(store))) < 1000


def test_vectors_and_explanations_come_from_a_store_chunk_by_chunk(store, monkeypatch):
    model = fitted(SMGClassifier)
    monkeypatch.setattr(samples, "CHUNK_SIZE", 100)
    np.testing.assert_allclose(model.transform(store), model.transform(X), atol=1e-4)
    np.testing.assert_allclose(*(model.node_embeddings(x)[-1] for x in (store, X)), atol=1e-4)
    np.testing.assert_allclose(*(model.explain(x)[-1].node_scores for x in (store, X)), atol=1e-3)
