"""Running fitted networks over new samples, and the classifier's methods that follow from it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sksmg.estimators.base import GraphEstimator
from sksmg.graphs.packed import Index
from sksmg.training.devices import naming_batch_size, resolve_device
from sksmg.training.scoring import score_responses
from sksmg.training.targets import Target, read_target


def check_overflow(finite: Any, rows: Index) -> None:
    """`finite` tells for each sample at `rows` whether its results are."""
    if not np.all(finite):
        raise ValueError(
            f"The network overflowed on sample {rows[np.argmin(finite)]}. The likely cause is "
            "features or edge weights far larger than those in fit."
        )


class GraphPredictor(GraphEstimator):
    """An estimator that can apply its networks to X, batch by batch and in bounded memory."""

    def _ready(self) -> tuple[torch.device, int | None]:
        """Put the module on its device. `device` and `batch_size` apply without a new fit."""
        check_is_fitted(self)
        device = resolve_device(self.device, fall_back=True)
        if next(self.module_.parameters()).device != device:
            with torch.inference_mode(False):
                self.module_.to(device)
        if self.module_.training:
            self.module_.eval()
        if self.batch_size == "auto":
            return device, None
        if not isinstance(self.batch_size, int | np.integer) or self.batch_size < 1:
            raise ValueError(f"batch_size must be 'auto' or at least 1, not {self.batch_size!r}.")
        return device, int(self.batch_size)

    def _batches(self, source: Any, rows: Index) -> Iterator[tuple[Any, Index]]:
        """Batches of the samples at `rows`, each with its own rows."""
        device, batch_size = self._ready()
        if not len(rows):
            return
        batches = self._samples(source, rows).in_order(np.arange(len(rows)), batch_size, device)
        if not self.verbose:
            yield from ((batch, rows[positions]) for batch, positions in batches)
            return
        with tqdm(desc="predict", total=len(rows)) as bar:
            for batch, positions in batches:
                yield batch, rows[positions]
                bar.update(len(positions))

    def _collect(
        self, X: Any, compute: Callable[[Any, Any], torch.Tensor], width: int, lenient: bool = True
    ) -> np.ndarray:
        """(members, samples, width): `compute(member, batch)` over X."""
        source, members = self._read(X), self._members()
        rows = np.arange(len(source))
        if lenient and self.on_invalid == "nan" and hasattr(source, "valid"):
            rows = np.flatnonzero(source.valid())
        results = np.full((len(members), len(source), width), np.nan, dtype=np.float32)
        with torch.no_grad(), naming_batch_size(self.batch_size):
            for batch, own in self._batches(source, rows):
                values = torch.stack([compute(member, batch) for member in members]).cpu().numpy()
                check_overflow(np.isfinite(values).all(axis=(0, 2)), own)
                results[:, own] = values
        return results

    def _responses(self, X: Any, lenient: bool = True) -> np.ndarray:
        """(members, samples, outputs): probabilities, or numbers in the user's units."""
        check_is_fitted(self)
        outputs = self._collect(X, lambda net, b: net._outputs(b), self._target.n_outputs, lenient)
        return self._target.respond(outputs)


class GraphClassifier(ClassifierMixin, GraphPredictor):
    def _learn_target(self, y: np.ndarray, measured: np.ndarray, used: Index) -> Target:
        return Target.of_classes(y, measured)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, averaged over an ensemble's members.

        Parameters
        ----------
        X : list of graphs

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes) or (n_samples, n_targets)
            With several targets, the probability of the second of each one's two labels.
        """
        return self._responses(X).mean(axis=0)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable labels. A label cannot be NaN, so an invalid molecule always raises.

        Parameters
        ----------
        X : list of graphs

        Returns
        -------
        labels : ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        probabilities = self._responses(X, lenient=False).mean(axis=0)
        return self._target.decide(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several targets, the mean of their accuracies on the measured cells.

        Parameters
        ----------
        X : list of graphs
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        score : float
        """
        check_is_fitted(self)
        probabilities = self._responses(self._read(X, y), lenient=False).mean(axis=0)
        y, measured = read_target(y)
        if self._target.kind == "labels":
            classes = self._target.classes
            return score_responses("accuracy", classes, probabilities, y, measured, sample_weight)
        predicted = self._target.decide(probabilities)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
