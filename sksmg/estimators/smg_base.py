"""What the soft-mask classifier and regressor share."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from sksmg.estimators import smg_defaults
from sksmg.estimators.predicting import GraphPredictor, check_overflow
from sksmg.explain.attribution import attribute, learn_baseline
from sksmg.explain.explanation import Explanation
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.packed import Index
from sksmg.nn.smg import SoftMaskGNN
from sksmg.training.devices import naming_batch_size
from sksmg.training.recipe import Recipe
from sksmg.training.samples import Samples, Shape
from sksmg.training.twin_samples import merging_twins

VARIANTS = ("SMG", "SMG-JK", "M-SMG", "M-SMG-JK")


class SoftMaskEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphPredictor):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GraphPredictor._parameter_constraints,
        "mask": [StrOptions({"node", "channel"}), None],
        "jumping_knowledge": ["boolean"],
        "architecture": [StrOptions({"residual", "paper"})],
    }

    mask: str | None
    jumping_knowledge: bool
    architecture: str

    @classmethod
    def from_paper(cls, variant: str = "SMG", **params: Any) -> Self:
        """The paper's network and training, with nothing added.

        That is 3 layers of width 128, dropout 0.5 in the head, and Adam at 5e-4 on batches of
        128, for exactly `max_epochs` on all of X. Features are not scaled, edge features are not
        read, and one-hot degree stands in where nodes have no features.

        Parameters
        ----------
        variant : {"SMG", "SMG-JK", "M-SMG", "M-SMG-JK"}, default="SMG"
            "M-" has a mask per node and channel, and "-JK" reads out every layer.
        **params
            Constructor parameters to override.

        Returns
        -------
        estimator
            Unfitted. Only constructor parameters are set, so it survives `clone`.
        """
        if variant not in VARIANTS:
            raise ValueError(f"variant must be one of {VARIANTS}, not {variant!r}.")
        paper = {
            "architecture": "paper",
            "mask": "channel" if variant.startswith("M-") else "node",
            "jumping_knowledge": variant.endswith("-JK"),
            "hidden_channels": 128,
            "num_layers": 3,
            "dropout": 0.5,
            "max_epochs": 200,
            "batch_size": 128,
            "lr": 5e-4,
            "early_stopping": False,
            "n_estimators": 1,
            "precision": "float32",
            "encoder": GraphEncoder(edge_attrs=(), structural="minimal", scale=False),
        }
        return cls().set_params(**paper | params)

    def _asked(self) -> dict[str, Any]:
        names = ("mask", "jumping_knowledge", "architecture", "dropout")
        return super()._asked() | {name: getattr(self, name) for name in names}

    def _network_settings(self, shape: Shape) -> dict[str, Any]:
        settings = self._asked() | {
            "in_channels": shape.in_channels,
            "out_channels": self._target.n_outputs,
            "edge_dim": shape.edge_dim,
            "covariate_dim": shape.covariate_dim,
        }
        profile = None
        if self.architecture == "residual":
            profile = smg_defaults.profile(shape, self.encoder_._plan["n_colours"])
        baseline = learn_baseline(shape.graphs, self.encoder_._plan["computed"])
        return {"network": settings, "profile": profile, "baseline": baseline}

    def _build_network(self, settings: dict[str, Any]) -> SoftMaskGNN:
        network = SoftMaskGNN(**settings["network"])
        if settings["profile"] is not None:
            network._adapt(**settings["profile"])
        return network

    def _training_samples(self, source: Any, rows: Index, learn: bool) -> tuple[Samples, Shape]:
        samples, shape = super()._training_samples(source, rows, learn)
        if self.architecture == "paper":
            samples = merging_twins(samples, n_hops=2 * self.num_layers)
        return samples, shape

    def _recipe(self, shape: Shape, n_samples: int) -> Recipe:
        return smg_defaults.recipe(self.get_params(deep=False), self._target, shape, n_samples)

    @property
    def _n_features_out(self) -> int:
        return len(self._members()) * self._members()[0]._vector_channels

    def transform(self, X: Any) -> np.ndarray:
        """Each graph's vector: the sum over its nodes that the head reads.

        Parameters
        ----------
        X : list of graphs

        Returns
        -------
        vectors : ndarray of shape (n_graphs, width)
            The width is `hidden_channels`, times `num_layers` with jumping knowledge. An
            ensemble's members stand side by side.
        """
        check_is_fitted(self)
        width = self._members()[0]._vector_channels
        return np.hstack(list(self._collect(X, lambda net, b: net._trace(b).graph_vectors, width)))

    def node_embeddings(self, X: Any, masks: Sequence[Any] | None = None) -> list[np.ndarray]:
        """Each node's vector after the last layer.

        Parameters
        ----------
        X : list of graphs
        masks : list of arrays of shape (num_layers, n_nodes), default=None
            One per graph, in place of the learned masks. A last axis may hold a mask for each
            ensemble member, channel, or both, as `Explanation.masks` does.

        Returns
        -------
        embeddings : list of ndarray of shape (n_nodes, width)
            The width is `hidden_channels`. An ensemble's members stand side by side.
        """
        check_is_fitted(self)
        source, members = self._read(X), self._members()
        if masks is not None and len(masks) != len(source):
            raise ValueError(f"Pass one mask array per graph: {len(source)}, not {len(masks)}.")
        embeddings = []
        with torch.no_grad(), naming_batch_size(self.batch_size):
            for batch, rows in self._batches(source, np.arange(len(source))):
                ptr = batch.node_ptr.cpu().numpy()
                given: Any = [None] * len(members)
                if masks is not None:
                    given = self._read_masks(masks, rows, np.diff(ptr)).to(batch.node_ptr.device)
                h = [
                    net._trace(batch, m).node_embeddings
                    for net, m in zip(members, given, strict=True)
                ]
                parts = np.split(torch.cat(h, dim=1).cpu().numpy(), ptr[1:-1])
                check_overflow([np.isfinite(part).all() for part in parts], rows)
                embeddings += parts
        return embeddings

    def _read_masks(self, masks: Sequence[Any], rows: Index, sizes: Index) -> torch.Tensor:
        """(members, layers, nodes, 1 or channels) for one batch."""
        n_members = len(self._members())
        layers, channels = (self._settings["network"][n] for n in ("num_layers", "hidden_channels"))
        splits = {channels: (1, channels), n_members * channels: (n_members, channels)}
        splits |= {n_members: (n_members, 1), 1: (1, 1)}
        arrays = []
        for row, n in zip(rows, sizes, strict=True):
            mask = np.asarray(masks[row], dtype=np.float32)
            last = mask.shape[2] if mask.ndim == 3 else 1
            if mask.shape[:2] != (layers, n) or mask.ndim > 3 or last not in splits:
                raise ValueError(
                    f"The masks of graph {row} have shape {mask.shape}, but must be ({layers}, {n})"
                    f": layers by nodes, with an optional last axis of {sorted(splits)}."
                )
            if not np.isfinite(mask).all():
                raise ValueError(f"The masks of graph {row} hold NaN or infinity.")
            arrays.append(mask.reshape(layers, n, *splits[last]))
        tail = n_members, max(array.shape[3] for array in arrays)
        joined = np.concatenate([np.broadcast_to(a, a.shape[:2] + tail) for a in arrays], axis=1)
        return torch.from_numpy(joined).permute(2, 0, 1, 3)

    def explain(self, X: Any, target: Any = None) -> list[Explanation]:
        """Score how much each node and edge decided the prediction.

        Parameters
        ----------
        X : list of graphs
        target : label or int, default=None
            The class to explain, or with several targets the position of one. By default it is
            each graph's predicted class, or the first target.

        Returns
        -------
        explanations : list of Explanation
        """
        check_is_fitted(self)
        source, chosen, explanations = self._read(X), self._output_of(target), []
        kind, baseline = self._target.kind, self._settings["baseline"]
        names = (
            self._target.classes.tolist() if kind == "classes" else range(self._target.n_outputs)
        )
        units = self._target.scale if kind == "numbers" else np.ones(len(names))
        with torch.inference_mode(False), naming_batch_size(self.batch_size):
            for batch, rows in self._batches(source, np.arange(len(source))):
                found = list(attribute(self._members(), batch, baseline, chosen, kind == "classes"))
                check_overflow([np.isfinite(a.node_contributions).all() for a in found], rows)
                explanations += [
                    Explanation._of(source.graph(row), a, names[a.output], units[a.output])
                    for row, a in zip(rows, found, strict=True)
                ]
        return explanations

    def _output_of(self, target: Any) -> int | None:
        """The network's output that `target` names; None for the predicted class."""
        if self._target.kind == "classes":
            choices, what = self._target.classes.tolist(), "one of the classes"
            if target is None:
                return None
        else:
            choices, what = list(range(self._target.n_outputs)), "the position of a target, one of"
            target = 0 if target is None else target
        if np.ndim(target) or target not in choices:
            raise ValueError(f"target must be {what} {choices[:20]}, not {target!r}.")
        return choices.index(target)
