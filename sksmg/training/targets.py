"""The user's y on one side, and the network's targets, losses and outputs on the other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse, special
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d
from torch import Tensor
from torch.nn import functional

from sksmg.graphs.columns import look_up
from sksmg.graphs.forms.values import is_missing


def read_target(y: Any, name: str = "y", unused: Any = ()) -> tuple[np.ndarray, np.ndarray]:
    """y as an array of one or two dimensions, and which of its cells are measured.

    A y of one dimension may have gaps only in the `unused` rows.
    """
    if sparse.issparse(y):
        y = y.toarray()
    elif isinstance(y, Tensor):
        y = y.detach().cpu().numpy()
    elif isinstance(y, list | tuple) and y and isinstance(y[0], Tensor):
        # As in `[graph.y for graph in graphs]`, where PyG's y has a leading axis of one.
        y = [label.detach().cpu().numpy().squeeze() for label in y]
    values = np.asarray(y)
    if values.dtype.kind == "U" and (values == "nan").any():
        values = np.asarray(y, dtype=object)  # NumPy writes a NaN among strings as text
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise ValueError(
            f"{name} must have shape (n_samples,) or (n_samples, n_targets), not {values.shape}."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    measured = ~np.isnan(values) if values.dtype.kind == "f" else np.ones(values.shape, bool)
    if values.dtype.kind == "O":
        measured = ~np.vectorize(is_missing, otypes=[bool])(values)
        present = values[measured].tolist()
        if all(isinstance(v, int | float | np.number | np.bool_) for v in present):
            numbers = np.array(present)
            values = np.zeros(values.shape, numbers.dtype)
            values[measured] = numbers
    if values.ndim == 1 and len(gaps := np.setdiff1d(np.flatnonzero(~measured), unused)):
        raise ValueError(
            f"Input {name} contains NaN or None, first in row {gaps[0]}. Drop those rows, or give "
            "them weight 0; only a y with a column per target may have gaps."
        )
    if values.dtype.kind == "f" and np.isinf(values).any():
        row = np.argwhere(np.isinf(values))[0, 0]
        raise ValueError(f"Input {name} contains infinity in row {row}. Use finite values.")
    return values, measured


@dataclass(frozen=True, slots=True)
class Target:
    """One of several classes, several yes-or-no labels, or numbers."""

    kind: Literal["classes", "labels", "numbers"]
    n_outputs: int
    classes: Any = None  # for labels, the "no" and the "yes"
    mean: Any = None
    scale: Any = None
    flat: bool = True

    @classmethod
    def of_classes(cls, y: np.ndarray, measured: np.ndarray) -> Target:
        if y.ndim == 2 and y.shape[1] == 1:
            y, measured = column_or_1d(y, warn=True), measured[:, 0]
        present = y[measured]
        try:
            classes = np.unique(present)
        except TypeError:
            kinds = sorted({type(label).__name__ for label in present})
            raise ValueError(f"y mixes labels of types {kinds}. Use one type.") from None
        if classes.dtype.kind == "f":
            check_classification_targets(classes[: 1 + np.argmax(classes % 1 != 0)])
        if y.ndim == 1:
            return cls("classes", len(classes), classes)
        if len(classes) < 2 and np.isin(classes, [0, 1]).all():
            classes = np.array([0, 1], dtype=y.dtype)
        if len(classes) != 2:
            raise ValueError(
                f"A y with several columns must hold two labels, such as 0 and 1, but it holds "
                f"{classes[:6].tolist()}. Mark gaps with NaN, or fit one model per column."
            )
        if classes.dtype.kind == "f":
            classes = classes.astype(np.int64)  # the floats were only there to hold NaN
        return cls("labels", y.shape[1], classes, flat=False)

    @classmethod
    def of_numbers(cls, y: np.ndarray, measured: np.ndarray) -> Target:
        table, measured = _as_numbers(y, measured), measured.reshape(len(y), -1)
        if not measured.any(axis=0).all():
            column = np.argmin(measured.any(axis=0))
            raise ValueError(f"Column {column} of y is all NaN. Drop that target.")
        # In units of a power of two, which is exact, no square overflows or vanishes.
        unit = np.ldexp(0.5, np.frexp(np.abs(table).max(axis=0))[1])
        mean, scale = (f(table / unit, axis=0, where=measured) * unit for f in (np.mean, np.std))
        # A scale of zero makes a constant target come back exactly.
        scale[scale <= 1e-14 * np.abs(mean)] = 0
        return cls("numbers", table.shape[1], mean=mean, scale=scale, flat=y.ndim == 1)

    def encode(self, y: np.ndarray, measured: np.ndarray, name: str = "y") -> np.ndarray:
        """Class positions, or a float column per target with 0 in the gaps."""
        width, fitted = y[:1].size, 1 if self.kind == "classes" else self.n_outputs
        if width != fitted:
            raise ValueError(f"{name} has {width} targets, but the model has {fitted}.")
        measured = measured.reshape(len(y), -1)
        if self.kind == "numbers":
            scaled = (_as_numbers(y, measured) - self.mean) / np.where(self.scale, self.scale, 1)
            return np.where(measured, scaled, 0).astype(np.float32)
        present = y.reshape(len(y), -1)[measured]
        known = np.isin(present, self.classes)
        if not known.all():
            raise ValueError(
                f"{name} has the label {present[~known].tolist()[0]!r}, which is not among the "
                f"training labels {self.classes[:10].tolist()}."
            )
        codes = np.zeros(measured.shape, np.int64)
        codes[measured] = look_up(self.classes, present)[0]
        return codes[:, 0] if self.kind == "classes" else codes.astype(np.float32)

    def decode(self, codes: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """The inverse of `encode`, with NaN in the gaps."""
        if self.kind == "classes":
            return self.classes[codes]
        y = self.decide(self.respond(codes) if self.kind == "numbers" else codes)
        if not measured.all():
            y = y.astype(np.float64 if y.dtype.kind in "biuf" else object)
            y[~measured.reshape(y.shape)] = np.nan
        return y

    def class_weights(self, setting: Any, codes: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The factor that `class_weight` puts on each cell of `weight`, (samples, targets)."""
        factors = np.ones(weight.shape)
        if setting is None:
            return factors
        codes = codes.reshape(weight.shape).astype(np.intp)
        if setting != "balanced":
            return compute_class_weight(setting, classes=self.classes, y=self.classes)[codes]
        for j in range(weight.shape[1]):
            totals = np.bincount(codes[:, j], weight[:, j])
            shares = totals * np.count_nonzero(totals) / max(totals.sum(), 1e-300)
            factors[:, j] = 1 / np.where(shares, shares, 1)[codes[:, j]]
        return factors

    def loss(self, outputs: Tensor, y: Tensor, weight: Tensor, smoothing: float = 0.0) -> Tensor:
        """The mean over cells of weight × loss. A gap has weight 0."""
        outputs = outputs.float()
        if self.kind == "classes":
            losses = functional.cross_entropy(
                outputs, y, reduction="none", label_smoothing=smoothing
            ).unsqueeze(1)
        elif self.kind == "labels":
            losses = functional.binary_cross_entropy_with_logits(outputs, y, reduction="none")
        else:
            losses = (outputs - y).square()
        return (losses * weight).mean()

    def respond(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities, or numbers in the user's units. Targets are the last axis."""
        outputs = outputs.astype(np.float64)
        if self.kind == "numbers":
            return outputs * self.scale + self.mean
        return special.softmax(outputs, -1) if self.kind == "classes" else special.expit(outputs)

    def decide(self, responses: np.ndarray) -> np.ndarray:
        """Predictions in the shape and the labels of the user's y."""
        if self.kind == "numbers":
            return responses[:, 0] if self.flat else responses
        if self.kind == "classes":
            return self.classes[responses.argmax(axis=1)]
        return self.classes[(responses > 0.5).astype(np.intp)]

    def public_classes(self) -> Any:
        """`classes_`: for several labels a row each, in an array, as `cross_val_predict` needs."""
        return np.tile(self.classes, (self.n_outputs, 1)) if self.kind == "labels" else self.classes


def _as_numbers(y: np.ndarray, measured: np.ndarray) -> np.ndarray:
    table = np.zeros(y.shape)
    measured = measured.reshape(y.shape)
    try:
        table[measured] = y[measured].astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"y must hold numbers for regression: {error}.") from None
    return table.reshape(len(y), -1)
