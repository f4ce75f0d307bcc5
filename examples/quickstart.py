"""Tell graphs that hold a house from graphs that do not, and find the house."""

import numpy as np
from sklearn.model_selection import train_test_split

from sksmg import SMGClassifier
from sksmg.datasets import make_motif_graphs

# Every graph has decoy rings. Those of class 1 also have a five-node house.
X, y = make_motif_graphs(300, motifs=(None, "house"), n_decoys=2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = SMGClassifier(random_state=0).fit(X_train, y_train)
print(f"Accuracy on {len(X_test)} new graphs: {model.score(X_test, y_test):.0%}")

graph = X_test[np.argmax(y_test)]
explanation = model.explain([graph])[0]
print("The five nodes that decided:", np.sort(np.argsort(-explanation.node_scores)[:5]))
print("The house that was planted: ", np.flatnonzero(graph.node_gt))
