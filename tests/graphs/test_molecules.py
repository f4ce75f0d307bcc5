import sys

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

from sksmg.graphs.inputs import as_input, valid_smiles
from tests.graphs.conversions import assert_same, pack


def test_features_of_a_known_molecule():
    packed = pack(["OC(=O)c1ccccc1"])
    # Element, degree, charge, CIP, hydrogens, hybridisation, aromatic, ring size, rings.
    assert packed.nodes["node_type"][0].tolist() == [8, 2, 0, 0, 1, 3, 0, 0, 0]
    assert packed.nodes["node_type"][4].tolist() == [6, 3, 0, 0, 1, 3, 1, 6, 1]
    mass, _, _, polar_area, charge, donor, acceptor = packed.nodes["x"].T
    assert mass[0] == pytest.approx(16, abs=0.01)
    assert polar_area.sum() == pytest.approx(37.3)
    assert charge[0] < 0 < charge[1]
    assert (np.flatnonzero(donor).tolist(), np.flatnonzero(acceptor).tolist()) == ([0], [0, 2])
    assert (packed.source[:4].tolist(), packed.target[:4].tolist()) == ([0, 1, 1, 2], [1, 0, 2, 1])
    assert packed.edges["edge_type"][[2, 3, 6]].tolist() == [[2, 1, 0, 0]] * 2 + [[12, 1, 1, 0]]


def test_unusual_molecules_work():
    smiles = ["C", "[Na+].[Cl-]", "[Fe+7]", "Cl[Pt@SP1](Cl)(N)N", " CCO\t\r\n", "*C", "[2H][2H]"]
    packed = pack([*smiles, "N->[Cu]", "[Og]", Chem.Mol()])
    assert np.diff(packed.node_ptr).tolist() == [1, 2, 1, 5, 3, 2, 2, 2, 1, 0]
    assert np.isfinite(packed.nodes["x"]).all()


def bonds_with_features(packed, order):
    source, target = (order[ends].tolist() for ends in packed.endpoints())
    return sorted(zip(source, target, packed.edges["edge_type"].tolist(), strict=True))


@pytest.mark.parametrize(
    "smiles",
    [
        "N[C@@H](C)C(=O)O",
        "F/C(Cl)=C(/Br)CC",
        "C[C@H]1CC[C@@H](O)CC1",
        "O=[N+]([O-])c1ccc2[nH]ccc2c1",
        "C12C3C4C1C5C2C3C45",
        "CC[Hg]Cl.CC(=O)[O-]",
    ],
)
def test_features_do_not_depend_on_the_spelling(smiles):
    mol, expected = Chem.MolFromSmiles(smiles), pack([smiles])
    for root in range(mol.GetNumAtoms()):
        packed = pack([Chem.MolToSmiles(mol, rootedAtAtom=root, canonical=False)])
        order = np.array(mol.GetPropsAsDict(True, True)["_smilesAtomOutputOrder"])
        for name, values in packed.nodes.items():
            np.testing.assert_allclose(values, expected.nodes[name][order], atol=1e-6)
        assert bonds_with_features(packed, order) == bonds_with_features(expected, np.sort(order))


def test_stereoisomers_differ():
    left, right = pack(["N[C@@H](C)C(=O)O"]), pack(["N[C@H](C)C(=O)O"])
    assert (left.nodes["node_type"] != right.nodes["node_type"]).sum() == 1
    cis, trans = pack(["F/C=C\\F"]), pack(["F/C=C/F"])
    assert (cis.edges["edge_type"] != trans.edges["edge_type"]).sum() == 2


@pytest.mark.parametrize("sanitize", [True, False])
def test_a_mol_packs_as_its_smiles_and_is_left_unchanged(sanitize):
    smiles = "C/C=C/[C@H](O)C1=CC=CC=C1"
    mol = Chem.MolFromSmiles(smiles, sanitize=sanitize)
    before = mol.ToBinary(Chem.PropertyPickleOptions.AllProps)
    assert_same(pack([mol]), pack([smiles]))
    assert mol.ToBinary(Chem.PropertyPickleOptions.AllProps) == before


def test_all_bad_rows_are_listed_with_their_strings(capfd):
    X = ["C1CC", "CCO", "", None, np.nan, pd.NA, "CC O", "CCé", "CC\nO", "C(C)(C)(C)(C)C"]
    with pytest.raises(ValueError, match="valid_smiles") as caught:
        pack(X)
    for row, value in enumerate(X):
        assert (f"graph {row}: {value!r}" in str(caught.value)) == (row != 1)
    assert valid_smiles(X).tolist() == as_input(X).valid().tolist() == [i == 1 for i in range(10)]
    assert as_input(X).pack([1]).num_nodes == 3
    assert capfd.readouterr().err == ""


def test_valid_smiles_takes_tables_and_odd_cells():
    assert valid_smiles(pd.DataFrame({"s": ["C", "?"], "t": [1, 2]})).tolist() == [True, False]
    assert valid_smiles([3.5, "C"]).tolist() == [False, True]
    assert valid_smiles([]).shape == (0,)


def test_the_unparsable_rows_of_bbbp(data_dir):
    assert (~valid_smiles(pd.read_csv(data_dir / "bbbp.csv")["smiles"])).sum() == 11


def test_without_rdkit_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(ImportError, match=r"sksmg\[chem\]"):
        pack(["CCO"])
    with pytest.raises(ValueError, match="graph 1: None"):
        pack([np.eye(2), None])
