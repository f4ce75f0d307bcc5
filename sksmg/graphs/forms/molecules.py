"""SMILES strings and RDKit molecules: atoms are nodes, and each bond is two directed edges."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any

import numpy as np

from sksmg.graphs.forms import pyg
from sksmg.graphs.forms.record import RawGraph, Request, is_instance, missing_attribute
from sksmg.graphs.forms.values import is_missing
from sksmg.graphs.packed import Index

# Saved models depend on the columns below and on their order.
_CIP_CODES = {"R": 1, "S": 2, "r": 3, "s": 4, "E": 5, "Z": 6, "e": 7, "z": 8, "M": 9, "P": 10}
_STEREO_MARKS = frozenset("@/\\|")
_DONOR = "[#7,#8,#16;!H0]"
# Oxygen, or nitrogen whose lone pair is not taken by a charge, an aromatic ring or an amide.
_ACCEPTOR = "[#8&!+,#7&!+&!$([nX3])&!$([NX3][#6,#16]=[#8,#16])]"
# RDKit's advice for about a second at most; highly symmetric cages can otherwise take hours.
_CIP_ITERATIONS = 1_250_000


class UnparsableMoleculeError(ValueError):
    """Raised for one molecule, so that the caller can list all of them."""


def matches(graph: Any) -> bool:
    return isinstance(graph, str | bytes) or is_mol(graph) or is_missing(graph)


def is_mol(value: Any) -> bool:
    return is_instance(value, "rdkit.Chem", "Mol")


def _chem() -> Any:
    try:
        from rdkit import Chem
    except ImportError as error:
        raise ImportError(
            "Reading SMILES needs RDKit. Install the 'chem' extra: pip install 'sksmg[chem]'"
        ) from error
    return Chem


def parse(graph: Any) -> Any:
    """A sanitised molecule that is ours to change, or None if there is no valid one."""
    if not isinstance(graph, str | bytes) and not is_mol(graph):
        return None
    chem = _chem()
    with chem.rdBase.BlockLogs():
        if is_mol(graph):
            mol = chem.Mol(graph)
            if chem.SanitizeMol(mol, catchErrors=True):
                return None
            # A molecule that was parsed without sanitising has only its SMILES' slashes.
            if not mol.HasProp("_StereochemDone"):
                chem.SetBondStereoFromDirections(mol)
            return mol
        text = (graph.decode("latin-1") if isinstance(graph, bytes) else str(graph)).strip()
        # RDKit would read only up to a space, a line break or a foreign character, and drop
        # the rest of the molecule without a word.
        if not (text and text.isascii() and text.isprintable()):
            return None
        params = chem.SmilesParserParams()
        params.parseName = False
        return chem.MolFromSmiles(text, params)


def _molecule(graph: Any) -> Any:
    mol = parse(graph)
    if mol is None:
        raise UnparsableMoleculeError(f"{graph!r} is not a valid molecule.")
    return mol


@functools.cache
def _pattern(smarts: str) -> Any:
    return _chem().MolFromSmarts(smarts)


def _bonds(mol: Any) -> tuple[list[Any], Index, Index]:
    bond = _chem().Bond
    bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
    ends = np.array(
        [list(map(bond.GetBeginAtomIdx, bonds)), list(map(bond.GetEndAtomIdx, bonds))], np.int32
    )
    return bonds, ends.T.ravel(), ends[::-1].T.ravel()


def _stereo_codes(mol: Any, atoms: list[Any], bonds: list[Any]) -> tuple[list[int], list[int]]:
    """CIP labels. RDKit's own chiral tags depend on the order in which atoms were written."""
    from rdkit.Chem import rdCIPLabeler

    chem = _chem()
    tags = list(map(chem.Atom.GetChiralTag, atoms)), list(map(chem.Bond.GetStereo, bonds))
    if not any(tags[0]) and not any(tags[1]):
        return [0] * len(atoms), [0] * len(bonds)
    with suppress(RuntimeError), chem.rdBase.BlockLogs():
        rdCIPLabeler.AssignCIPLabels(mol, maxRecursiveIterations=_CIP_ITERATIONS)
    atom_codes, bond_codes = (
        [
            _CIP_CODES.get(item.GetProp("_CIPCode"), 0) if tag and item.HasProp("_CIPCode") else 0
            for item, tag in zip(items, item_tags, strict=True)
        ]
        for items, item_tags in zip((atoms, bonds), tags, strict=True)
    )
    return atom_codes, bond_codes


def _ring_columns(rings: tuple[tuple[int, ...], ...], size: int) -> tuple[list[int], list[int]]:
    """For each atom or bond, the size of its smallest ring and the number of its rings."""
    smallest, count = [0] * size, [0] * size
    for ring in sorted(rings, key=len, reverse=True):
        for member in ring:
            smallest[member] = len(ring)
            count[member] += 1
    return smallest, count


def _atom_codes(mol: Any, atoms: list[Any], stereo: list[int]) -> np.ndarray:
    atom = _chem().Atom
    columns = [
        list(map(atom.GetAtomicNum, atoms)),
        list(map(atom.GetTotalDegree, atoms)),
        list(map(atom.GetFormalCharge, atoms)),
        stereo,
        [atom.GetTotalNumHs(one, True) for one in atoms],
        list(map(int, map(atom.GetHybridization, atoms))),
        list(map(atom.GetIsAromatic, atoms)),
        *_ring_columns(mol.GetRingInfo().AtomRings(), len(atoms)),
    ]
    return np.array(columns, dtype=np.int64).T


def _atom_numbers(mol: Any, atoms: list[Any]) -> np.ndarray:
    from rdkit.Chem import rdMolDescriptors, rdPartialCharges

    numbers = np.zeros((len(atoms), 7), dtype=np.float32)
    if not atoms:
        return numbers
    numbers[:, 0] = list(map(_chem().Atom.GetMass, atoms))
    numbers[:, 1:3] = rdMolDescriptors._CalcCrippenContribs(mol, True)
    numbers[:, 3] = rdMolDescriptors._CalcTPSAContribs(mol, True)
    rdPartialCharges.ComputeGasteigerCharges(mol)
    charges = np.array([atom.GetDoubleProp("_GasteigerCharge") for atom in atoms])
    # Elements without Gasteiger parameters give NaN or diverge.
    numbers[:, 4] = np.where(np.abs(charges) <= 8, charges, 0)
    for column, smarts in (5, _DONOR), (6, _ACCEPTOR):
        hits = mol.GetSubstructMatches(_pattern(smarts), maxMatches=max(len(atoms), 1000))
        numbers[[hit[0] for hit in hits], column] = 1
    return numbers


def _bond_codes(mol: Any, bonds: list[Any], stereo: list[int]) -> np.ndarray:
    bond = _chem().Bond
    _, rings = _ring_columns(mol.GetRingInfo().BondRings(), len(bonds))
    columns = [
        list(map(int, map(bond.GetBondType, bonds))),
        list(map(bond.GetIsConjugated, bonds)),
        list(map(bool, rings)),
        stereo,
    ]
    return np.array(columns, dtype=np.int64).T.repeat(2, axis=0)


def read(graph: Any, request: Request) -> RawGraph:
    mol = _molecule(graph)
    atoms = list(map(mol.GetAtomWithIdx, range(mol.GetNumAtoms())))
    bonds, source, target = _bonds(mol)
    atom_stereo, bond_stereo = [0] * len(atoms), [0] * len(bonds)
    if not isinstance(graph, str) or not _STEREO_MARKS.isdisjoint(graph):
        atom_stereo, bond_stereo = _stereo_codes(mol, atoms, bonds)
    raw = RawGraph(len(atoms), source, target)
    nodes = {"x": _atom_numbers(mol, atoms), "node_type": _atom_codes(mol, atoms, atom_stereo)}
    edges = {"edge_type": _bond_codes(mol, bonds, bond_stereo)}
    for level, found, offered in ("node", raw.nodes, nodes), ("edge", raw.edges, edges):
        for name in request.sources(level, offered):
            if name not in offered:
                raise missing_attribute(level, name, offered)
            found[name] = offered[name]
    return raw


def node_ids(graph: Any) -> Any:
    return range(_molecule(graph).GetNumAtoms())


def edge_ids(graph: Any) -> tuple[Any, Index, Index, Index]:
    bonds, source, target = _bonds(_molecule(graph))
    ids = np.arange(len(bonds))
    return ids, ids.repeat(2), source, target


def select_edges(graph: Any, edges: Index, flipped: np.ndarray) -> Any:
    return pyg.select_edges(pyg.from_raw(read(graph, Request())), edges, flipped)


def select_nodes(graph: Any, positions: Index) -> Any:
    chem, mol = _chem(), _molecule(graph)
    # Part of an aromatic ring is a valid molecule only with explicit single and double bonds.
    chem.Kekulize(mol, clearAromaticFlags=True)
    fragment, chosen = chem.RWMol(mol), set(positions.tolist())
    for position in chosen:
        atom = fragment.GetAtomWithIdx(position)
        cut = [bond for bond in atom.GetBonds() if bond.GetOtherAtomIdx(position) not in chosen]
        if cut and atom.GetNoImplicit():
            lost = round(sum(bond.GetValenceContrib(atom) for bond in cut))
            atom.SetNumExplicitHs(atom.GetNumExplicitHs() + lost)
        if cut:
            atom.SetChiralTag(chem.ChiralType.CHI_UNSPECIFIED)
    for position in sorted(set(range(mol.GetNumAtoms())) - chosen, reverse=True):
        fragment.RemoveAtom(position)
    with chem.rdBase.BlockLogs():
        chem.SanitizeMol(fragment, catchErrors=True)
    return fragment.GetMol() if is_mol(graph) else chem.MolToSmiles(fragment)
