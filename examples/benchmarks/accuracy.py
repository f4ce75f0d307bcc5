"""sksmg on the folds that the peers are measured on, with one thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import protocol
import torch

from sksmg import SMGClassifier, SMGRegressor
from sksmg.datasets import load_tu

PAPER = ("SMG", "SMG-JK", "M-SMG", "M-SMG-JK")
METHODS: dict[str, Callable[[Any], Any]] = {
    "default": lambda estimator: estimator(),
    "no-masks": lambda estimator: estimator(mask=None),
    "bfloat16": lambda estimator: estimator(precision="bfloat16"),
    "ensemble": lambda estimator: estimator(n_estimators=3),
    **{name: lambda estimator, name=name: estimator.from_paper(name) for name in PAPER},
}


def calibration_error(y: np.ndarray, probabilities: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over equally wide bins of confidence."""
    confidence = probabilities.max(axis=1)
    gaps = (probabilities.argmax(axis=1) == y) - confidence
    return float(np.abs(np.bincount(np.ceil(confidence * bins).astype(int), gaps)).sum() / len(y))


def fit_and_score(
    model: Any, name: str, X: list, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    with protocol.Stopwatch() as watch:
        model.fit([X[row] for row in train], y[train])
    held_out = [X[row] for row in test]
    result = {"score": protocol.score(name, y[test], model.predict(held_out))} | watch.times()
    if isinstance(model, SMGClassifier):
        codes = np.searchsorted(model.classes_, y[test])
        result["calibration_error"] = calibration_error(codes, model.predict_proba(held_out))
    elif model.n_estimators > 1:
        mean, std = model.predict(held_out, return_std=True)
        result["within_two_std"] = float(np.mean(np.abs(mean - y[test]) <= 2 * std))
    return result


def main() -> None:
    parser = protocol.argument_parser(__doc__, [*protocol.TU_SETS, *protocol.MOLECULE_SETS])
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=["default"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--epochs", type=int, help="in place of each method's own number")
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.sets:
        molecules = name in protocol.MOLECULE_SETS
        X, y = protocol.load_molecules(name) if molecules else load_tu(protocol.TU_SETS[name])
        for method in options.methods:
            model = METHODS[method](SMGRegressor if molecules else SMGClassifier)
            model.set_params(random_state=0, device=options.device)
            label = f"sksmg-{method}" + ("" if options.device == "cpu" else f"-{options.device}")
            if options.epochs:
                model.set_params(max_epochs=options.epochs)
                label += f"-{options.epochs}-epochs"
            run = partial(fit_and_score, model, name, X, y)
            protocol.run_folds(label, name, y, run, only=options.folds, fresh=options.fresh)


if __name__ == "__main__":
    main()
