from typing import Any
import math
import numpy as np
from sklearn.base import RegressorMixin
from sksmg.estimators.predicting import GraphClassifier, GraphPredictor
from sksmg.nn.smg import SoftMaskGNN
from sksmg.nn.residual_conv import X as XX
from sksmg.training.recipe import Recipe
from sksmg.training.targets import Target


class _SMG(GraphPredictor):
    def __init__(self, *, hidden_channels=64, num_layers=4, dropout=0.1, max_epochs=60, batch_size=32, lr=3e-3,
        early_stopping="auto", encoder=None, callbacks=None, device="auto", random_state=None, verbose=0, mask="node", architecture="residual", jumping_knowledge=True):
        for k, v in list(locals().items()):
            if k != "self":
                setattr(self, k, v)

    def _network_settings(self, shape):
        XX["nd"] = shape.dense_channels
        r = self.architecture == "residual"
        return dict(in_channels=shape.in_channels, hidden_channels=self.hidden_channels, num_layers=self.num_layers, out_channels=self._target.n_outputs,
            mask=self.mask, jumping_knowledge=self.jumping_knowledge, architecture=self.architecture, edge_dim=shape.edge_dim, covariate_dim=shape.covariate_dim, dropout=self.dropout,
            typical_degree=max(1.0, shape.degree / XX.get("dg", 2.5)) if r else 1.0, typical_size=shape.nodes_per_graph / XX.get("sz", 1) if r else 1.0)

    def _build_network(self, settings):
        return SoftMaskGNN(**settings)

    def _recipe(self, shape, n):
        if self.architecture == "paper":
            return Recipe(self.max_epochs, self.batch_size, self.lr)
        return Recipe(self.max_epochs, self.batch_size, self.lr, XX.get("wd", 0.05), True, XX.get("clip", 1.0), XX.get("ema", 0), XX.get("ls", 0.05), True)


class SMGClassifier(_SMG, GraphClassifier):
    pass


class SMGRegressor(RegressorMixin, _SMG):
    def _learn_target(self, y, measured, used):
        return Target.of_numbers(y[used], measured[used])

    def predict(self, X):
        r = self._responses(X).mean(0)
        return self._target.decide(r)
