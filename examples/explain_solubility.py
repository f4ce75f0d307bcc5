"""Draw which atoms make a molecule soluble, and which nodes give a planted motif away.

    python examples/explain_solubility.py esol.csv --out explanation.png

The CSV is ESOL (Delaney 2004) as MoleculeNet has it. Nothing that is drawn was trained on.
"""

import argparse
import csv

import matplotlib.pyplot as plt
import numpy as np

from sksmg import SMGClassifier, SMGRegressor
from sksmg.datasets import make_motif_graphs
from sksmg.plot import plot_graph, plot_molecule

SHOWN = ("Testosterone", "Ethyl-p-hydroxybenzoate", "Diuron")

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("csv", help="the path of esol.csv")
parser.add_argument("--out", default="explanation.png")
parser.add_argument("--small", action="store_true", help="train briefly, on little data")
args = parser.parse_args()
size, epochs = (60, 2) if args.small else (None, "auto")

with open(args.csv, newline="", encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
names = [row["Compound ID"].strip() for row in rows]
smiles = np.array([row["smiles"] for row in rows])
log_s = np.array([float(row["measured log solubility in mols per litre"]) for row in rows])
shown = [names.index(name) for name in SHOWN]
train = np.flatnonzero(~np.isin(smiles, smiles[shown]))[:size]
regressor = SMGRegressor(max_epochs=epochs, random_state=0).fit(smiles[train], log_s[train])
molecules, predicted = regressor.explain(smiles[shown]), regressor.predict(smiles[shown])

X, y = make_motif_graphs(size or 600, motifs=(None, "house"), n_decoys=2, random_state=0)
classifier = SMGClassifier(max_epochs=epochs, random_state=0).fit(X[20:], y[20:])
motif = classifier.explain([X[np.argmax(y[:20])]])[0]

figure = plt.figure(figsize=(12, 3.3), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[2.4, 1])
axes = left.subplots(1, len(SHOWN))
vmax = max(np.abs(molecule.node_contributions).max() for molecule in molecules)
for ax, molecule, row, value in zip(axes, molecules, shown, predicted, strict=True):
    display = plot_molecule(molecule, signed=True, vmax=vmax, colorbar=False, ax=ax)
    ax.set_title(f"{names[row]}\npredicted {value:.1f}, measured {log_s[row]:.1f}", size=11)
label = "each atom's contribution to the predicted log solubility"
left.colorbar(display.mappable_, ax=axes, label=label, location="bottom", shrink=0.6, aspect=40)
plot_graph(motif, ax=right.subplots()).ax_.set_title(
    "A house among decoy rings,\nfound from class labels alone", size=11
)
figure.savefig(args.out, dpi=115)
print(f"wrote {args.out}")
