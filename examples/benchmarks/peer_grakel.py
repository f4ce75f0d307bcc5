"""GraKeL's Weisfeiler-Lehman kernel and an SVC, with depth and C tuned inside each training fold.

Run it in an environment of its own, with `pip install grakel==0.1.11`.
"""

import zipfile
from functools import partial

import numpy as np
import protocol
from grakel import WeisfeilerLehman
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

DEPTHS = (1, 2, 3, 4, 5, 6)
CS = (0.1, 1, 10, 100, 1000)


def load(name: str) -> tuple[list[list], np.ndarray]:
    """Graphs in GraKeL's form. Nodes are labelled by their degree where a set has no labels."""
    with zipfile.ZipFile(protocol.TU_SETS[name]) as archive:
        tables = {
            part: np.loadtxt(archive.open(member), delimiter=",", dtype=int)
            for part in ("A", "graph_indicator", "graph_labels", "node_labels")
            if (member := f"{name}/{name}_{part}.txt") in archive.namelist()
        }
    owner, y = tables["graph_indicator"] - 1, tables["graph_labels"]
    edges = np.unique(tables["A"], axis=0) - 1
    labels = tables.get("node_labels", np.bincount(edges[:, 0], minlength=len(owner)))
    graphs: list[list] = [[{}, {}] for _ in y]
    for node, label in enumerate(labels.tolist()):
        neighbours, node_labels = graphs[owner[node]]
        neighbours[node], node_labels[node] = {}, label
    for source, target in edges.tolist():
        graphs[owner[source]][0][source][target] = 1.0
    return graphs, y


def fit_and_score(
    name: str,
    kernels: list[np.ndarray],
    kernel_seconds: float,
    y: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> dict[str, float]:
    # Three inner folds of a large set already validate on many graphs each.
    inner = StratifiedKFold(5 if len(train) < 2000 else 3, shuffle=True, random_state=0)
    with protocol.Stopwatch() as watch:
        searches = [
            GridSearchCV(SVC(kernel="precomputed"), {"C": CS}, cv=inner, refit=False).fit(
                kernel[np.ix_(train, train)], y[train]
            )
            for kernel in kernels
        ]
        search, kernel = max(zip(searches, kernels, strict=True), key=lambda s: s[0].best_score_)
        model = SVC(kernel="precomputed", **search.best_params_)
        model.fit(kernel[np.ix_(train, train)], y[train])
    predicted = model.predict(kernel[np.ix_(test, train)])
    score = protocol.score(name, y[test], predicted)
    return {"score": score, "fit_seconds": kernel_seconds + watch.seconds}


def main() -> None:
    options = protocol.argument_parser(__doc__, protocol.TU_SETS).parse_args()
    for name in options.sets:
        graphs, y = load(name)
        # An entry of the kernel depends on its two graphs alone, so the folds can share it.
        # Each fold's time still includes it, as a single fit's would.
        with protocol.Stopwatch() as watch:
            kernels = [
                WeisfeilerLehman(n_iter=depth, normalize=True).fit_transform(graphs)
                for depth in DEPTHS
            ]
        run = partial(fit_and_score, name, kernels, watch.seconds, y)
        protocol.run_folds("grakel", name, y, run, only=options.folds, fresh=options.fresh)


if __name__ == "__main__":
    main()
