"""Cross-validate the default classifier on a data set in TU format."""

import argparse

from sklearn.model_selection import StratifiedKFold, cross_val_score

from sksmg import SMGClassifier
from sksmg.datasets import load_tu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a zip or a folder, such as MUTAG.zip")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--epochs", type=int, help="chosen from the data by default")
    parser.add_argument("--jobs", type=int, default=-1, help="folds at once; all cores by default")
    options = parser.parse_args()

    X, y = load_tu(options.path)
    model = SMGClassifier(max_epochs=options.epochs or "auto", random_state=0)
    folds = StratifiedKFold(options.folds, shuffle=True, random_state=0)
    scores = 100 * cross_val_score(model, X, y, cv=folds, n_jobs=options.jobs, error_score="raise")
    print(f"Accuracy on {len(X)} graphs: {scores.mean():.1f}% ± {scores.std():.1f}")


if __name__ == "__main__":
    main()
