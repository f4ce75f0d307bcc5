"""The data sets, folds and scores that sksmg and its peers are measured on.

The peers live in their own environments, so this module needs only NumPy and scikit-learn.
"""

import argparse
import csv
import gzip
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("SKSMG_DATA", ROOT.parent / "shared" / "data"))
CACHE = Path(os.environ.get("SKSMG_BENCHMARKS", ROOT / ".benchmarks"))

Fold = tuple[np.ndarray, np.ndarray]
# Takes the training and test rows; returns "score", "fit_seconds" and any other figures.
FitAndScore = Callable[[np.ndarray, np.ndarray], dict[str, float]]


@dataclass(frozen=True)
class MoleculeSet:
    file: str
    smiles: str
    targets: tuple[str, ...]
    n_folds: int
    n_sampled: int | None = None


QM9_TARGETS = (
    "Dipole_debye",
    "Polarizability_bohr3",
    "HOMO_au",
    "LUMO_au",
    "HOMO_LUMO_gap_au",
    "R2_bohr2",
    "ZPVE_au",
    "InternalEnergy_0K_au",
    "InternalEnergy_298K_au",
    "Enthalphy_298K_au",  # spelled as in the file
    "GibbsFreeEnergy_298K_au",
    "Heatcapacity_Cv_cal_mol_K",
)

TU_SETS = {name: DATA / f"{name}.zip" for name in ("MUTAG", "PROTEINS", "IMDB-BINARY", "NCI1")}
MOLECULE_SETS = {
    "ESOL": MoleculeSet("esol.csv", "smiles", ("measured log solubility in mols per litre",), 5),
    "Lipophilicity": MoleculeSet("lipophilicity.csv", "smiles", ("exp",), 2),
    "QM9": MoleculeSet("qm9.csv.gz", "SMILES", QM9_TARGETS, 1, n_sampled=10_000),
}


def load_molecules(name: str) -> tuple[list[str], np.ndarray]:
    """SMILES and targets in the file's row order; y is 1-D where there is one target."""
    spec = MOLECULE_SETS[name]
    opener = gzip.open if spec.file.endswith(".gz") else open
    with opener(DATA / spec.file, "rt", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    if spec.n_sampled is not None:
        # RandomState's stream is frozen, so environments with different NumPys draw alike.
        sample = np.random.RandomState(0).choice(len(rows), spec.n_sampled, replace=False)
        rows = [rows[i] for i in np.sort(sample)]
    y = np.array([[float(row[target]) for target in spec.targets] for row in rows])
    return [row[spec.smiles].strip() for row in rows], y[:, 0] if y.shape[1] == 1 else y


def folds(name: str, y: np.ndarray) -> list[Fold]:
    """The (train, test) rows of each reported fold."""
    if name in MOLECULE_SETS:
        return list(KFold(5, shuffle=True, random_state=0).split(y))[: MOLECULE_SETS[name].n_folds]
    return list(StratifiedKFold(10, shuffle=True, random_state=0).split(y, y))


def score(name: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """Accuracy in percent for classes, and RMSE for one numeric target.

    Several targets have different units, so each one's MAE is divided by its standard
    deviation in `y` before they are averaged.
    """
    predicted = np.reshape(predicted, y.shape)
    if name not in MOLECULE_SETS:
        return 100 * float(np.mean(predicted == y))
    if y.ndim == 1:
        return float(np.sqrt(np.mean((predicted - y) ** 2)))
    return float(np.mean(np.abs(predicted - y).mean(axis=0) / y.std(axis=0)))


def run_folds(
    method: str,
    name: str,
    y: np.ndarray,
    fit_and_score: FitAndScore,
    *,
    only: Sequence[int] | None = None,
    fresh: bool = False,
) -> list[dict[str, float]]:
    """Run `method` on the folds of data set `name`, print a summary and return each result.

    A finished fold is kept in .benchmarks/<method>/<name>/ and is not run again, unless
    `fresh`. `only` picks folds by number.
    """
    splits = folds(name, y)
    chosen = range(len(splits)) if only is None else only
    if not chosen or not all(0 <= fold < len(splits) for fold in chosen):
        raise ValueError(f"{name} has folds 0 to {len(splits) - 1}, not {list(chosen)}.")
    results = []
    for fold in chosen:
        path = CACHE / method / name / f"fold{fold}.json"
        kept = path.exists() and not fresh
        if not kept:
            _keep(path, fit_and_score(*splits[fold]))
        result = json.loads(path.read_text())
        results.append(result)
        print(
            f"  {method} {name} fold {fold}: {result['score']:.3f} "
            f"in {result['fit_seconds']:.1f} s{' (kept from an earlier run)' if kept else ''}",
            flush=True,
        )
    scores = [result["score"] for result in results]
    others = [key for key in results[0] if key != "score" and all(key in r for r in results)]
    means = [f"{key} {np.mean([result[key] for result in results]):.3f}" for key in others]
    print(
        f"{method} {name}: {np.mean(scores):.3f} ± {np.std(scores):.3f} "
        f"on {len(results)} of {len(splits)} folds; means: {', '.join(means)}",
        flush=True,
    )
    return results


def _keep(path: Path, result: dict[str, float]) -> None:
    # Renamed into place, so that an interrupted run never leaves half a result.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.tmp")
    partial.write_text(json.dumps(result))
    partial.replace(path)


class Stopwatch:
    """A context manager that holds the wall-clock `seconds` and the `cpu_seconds` inside it."""

    def __enter__(self) -> "Stopwatch":
        self._start = time.perf_counter(), time.process_time()
        return self

    def __exit__(self, *exception: object) -> None:
        self.seconds = time.perf_counter() - self._start[0]
        self.cpu_seconds = time.process_time() - self._start[1]

    def times(self) -> dict[str, float]:
        return {"fit_seconds": self.seconds, "fit_cpu_seconds": self.cpu_seconds}


def argument_parser(description: str | None, sets: Iterable[str]) -> argparse.ArgumentParser:
    """The options that the benchmarks share: --sets, --folds and --fresh."""
    names = list(sets)
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--folds", nargs="+", type=int, help="fold numbers; all by default")
    parser.add_argument("--fresh", action="store_true", help="run finished folds again")
    return parser
