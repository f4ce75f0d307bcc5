"""`SMGClassifier` and `SMGRegressor`."""

from typing import Any

import numpy as np
import torch
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sksmg.estimators.predicting import GraphClassifier
from sksmg.estimators.smg_base import SoftMaskEstimator
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.packed import Index
from sksmg.nn.step import Network
from sksmg.training.run import Run
from sksmg.training.scoring import score_responses
from sksmg.training.targets import Target, read_target

_DOC = """{summary}

    Parameters
    ----------
    hidden_channels : int, default={hidden_channels}
        The width of each layer.
    num_layers : int, default=3
    mask : {{"node", "channel"}} or None, default="node"
        A mask per node, a mask per node and channel, or all masks fixed at 1.
    jumping_knowledge : bool, default=True
        Read out every layer, and not only the last.
    architecture : {{"residual", "paper"}}, default="residual"
        "residual" has normalised residual layers, and trains with AdamW on a one-cycle schedule.
        "paper" has the paper's layers, and trains with Adam at a constant rate.
    dropout : float, default={dropout}
        In the head.
    max_epochs, batch_size : int or "auto", default="auto"
        "auto" follows the number and the size of the graphs.
    lr : float, default={lr}
        The learning rate, or its peak.
    early_stopping : bool or "auto", default="auto"
        Stop when the validation result no longer improves, and restore the best weights. "auto"
        does so only if `fit` gets `X_val`. True otherwise holds out a stratified split of X.
    validation_fraction : float, default=0.1
        The share of X that is held out.
    n_iter_no_change : int, default=20
        The epochs without improvement after which to stop.
    scoring : str or callable, default="loss"
        What early stopping watches: the loss, or a scikit-learn scorer or its name.{extra}
    n_estimators : int, default=1
        The number of networks to train from different seeds and average.
    n_jobs : int, default=None
        How many of them to train at once, through joblib.
    encoder : GraphEncoder, default=None
        A clone of it encodes the graphs. None is `GraphEncoder()`.
    on_invalid : {{"raise", "nan"}}, default="raise"
        With "nan", numeric predictions are NaN for molecules that do not parse. `fit` raises.
    warm_start : bool, default=False
        Continue from the fitted weights, with the fitted encoder and target scale.
    checkpoint : path, default=None
        A folder for the state after each epoch. The same fit, run again, resumes from it.
    precision : {{"float32", "bfloat16"}}, default="float32"
        Of the products in training. Prediction is always in float32.
    callbacks : list of skorch callbacks, default=None
        Each fit works on copies. An `LRScheduler` replaces the one-cycle schedule.
    device : str or torch.device, default="auto"
        "auto" is CUDA where there is one, and otherwise the CPU.
    random_state : int, RandomState, Generator or None, default=None
    verbose : int, default=0
        Above 0, show progress bars.

    Attributes
    ----------{attributes}
    module_ : sksmg.nn.SoftMaskGNN
        The fitted network. For an ensemble, a `torch.nn.ModuleList` of them.
    encoder_ : GraphEncoder
    history_ : list of dict
        One row per epoch, with `epoch`, `train_loss`, `dur` in seconds and, with validation
        data, `valid_loss` and any `valid_score`. An ensemble's rows are its members' means.
    best_epoch_ : int
        The epoch whose weights were kept.

    References
    ----------
    Yang, Shen, Qi and Yin, "Soft-mask: Adaptive Substructure Extractions for Graph Neural
    Networks", WWW 2021.

    Examples
    --------{example}
    """


class SMGClassifier(GraphClassifier, SoftMaskEstimator):
    __doc__ = _DOC.format(
        summary="Classify graphs with a soft-mask GNN: two classes, many, or several labels.",
        hidden_channels=64,
        dropout=0.3,
        lr=0.003,
        extra="""
    class_weight : dict or "balanced", default=None
        With several targets it applies to each one.""",
        attributes="""
    classes_ : ndarray
        The labels. With several targets, a row with the two labels of each.""",
        example="""
    >>> from sksmg import SMGClassifier
    >>> from sksmg.datasets import make_motif_graphs
    >>> X, y = make_motif_graphs(80, random_state=0)
    >>> model = SMGClassifier(max_epochs=20, random_state=0).fit(X[:60], y[:60])
    >>> model.score(X[60:], y[60:])
    1.0""",
    )

    def __init__(
        self,
        *,
        hidden_channels: int = 64,
        num_layers: int = 3,
        mask: str | None = "node",
        jumping_knowledge: bool = True,
        architecture: str = "residual",
        dropout: float = 0.3,
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        lr: float = 0.003,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        scoring: Any = "loss",
        class_weight: Any = None,
        n_estimators: int = 1,
        n_jobs: int | None = None,
        encoder: GraphEncoder | None = None,
        on_invalid: str = "raise",
        warm_start: bool = False,
        checkpoint: Any = None,
        precision: str = "float32",
        callbacks: Any = None,
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class SMGRegressor(RegressorMixin, SoftMaskEstimator):
    __doc__ = _DOC.format(
        summary="Predict one or several numbers per graph with a soft-mask GNN.",
        hidden_channels=96,
        dropout=0.0,
        lr=0.0015,
        extra="",
        attributes="",
        example="""
    >>> from sksmg import SMGRegressor
    >>> smiles = ["C" * n + "O" for n in range(1, 9)]
    >>> model = SMGRegressor(max_epochs=60, random_state=0).fit(smiles, range(1, 9))
    >>> model.predict(["OCCCC"]).round().tolist()
    [4.0]""",
    )

    def __init__(
        self,
        *,
        hidden_channels: int = 96,
        num_layers: int = 3,
        mask: str | None = "node",
        jumping_knowledge: bool = True,
        architecture: str = "residual",
        dropout: float = 0.0,
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        lr: float = 0.0015,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        scoring: Any = "loss",
        n_estimators: int = 1,
        n_jobs: int | None = None,
        encoder: GraphEncoder | None = None,
        on_invalid: str = "raise",
        warm_start: bool = False,
        checkpoint: Any = None,
        precision: str = "float32",
        callbacks: Any = None,
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _learn_target(self, y: np.ndarray, measured: np.ndarray, used: Index) -> Target:
        return Target.of_numbers(y[used], measured[used])

    def _holds_out(self) -> bool:
        # Each member of an ensemble holds out another slice, to measure the error on.
        return super()._holds_out() or (self.early_stopping == "auto" and self.n_estimators > 1)

    def _after_training(self, members: list[Network], runs: list[Run]) -> None:
        sums = np.zeros((2, self._target.n_outputs))
        for member, run in zip(members, runs, strict=True):
            if run.valid is not None:
                errors = run.validation_outputs(member) - run.valid.y
                sums += [(run.valid.weight * errors**2).sum(0), run.valid.weight.sum(0)]
        # A target with no held-out value keeps the whole variance of the scaled y.
        variance = np.divide(sums[0], sums[1], out=np.ones_like(sums[0]), where=sums[1] > 0)
        self._held_out_variance = variance * self._target.scale**2 if sums[1].any() else None

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict in the units of y.

        Parameters
        ----------
        X : list of graphs
        return_std : bool, default=False
            Also return each prediction's standard deviation. Its square is the variance between
            the members, plus their mean squared error on the graphs that they held out. It needs
            `n_estimators` above 1, or validation data.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
        std : ndarray of the same shape
            Only with `return_std`.
        """
        check_is_fitted(self)
        if return_std and self._held_out_variance is None and len(self._members()) == 1:
            raise ValueError(
                "return_std needs an ensemble or held-out errors, and this model has neither. "
                "Fit with n_estimators=5, early_stopping=True or X_val."
            )
        responses = self._responses(X)
        mean = self._target.decide(responses.mean(axis=0))
        if not return_std:
            return mean
        held_out = 0 if self._held_out_variance is None else self._held_out_variance
        return mean, self._target.decide(np.sqrt(responses.var(axis=0) + held_out))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². With several targets, the mean of their R² on the measured cells.

        Parameters
        ----------
        X : list of graphs
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        score : float
        """
        predicted = self._responses(X, lenient=False).mean(axis=0)
        return score_responses("r2", None, predicted, *read_target(y), sample_weight)
