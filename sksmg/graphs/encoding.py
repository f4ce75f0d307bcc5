"""From packed raw values to the encoded store, following a plan that `fit` freezes."""

import warnings
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse

from sksmg.graphs import colours, structure
from sksmg.graphs.batch import Features, GraphBatch
from sksmg.graphs.columns import HEAVY_TAIL, Kind, apply_code, densify, learn_code
from sksmg.graphs.csr import Csr
from sksmg.graphs.encoded import EncodedGraphs
from sksmg.graphs.packed import Index, PackedGraphs, Values
from sksmg.graphs.topology import Topology

# Arrays and builtins only: the plan goes into saved models as it is.
Plan: TypeAlias = dict[str, Any]
Blocks: TypeAlias = list[tuple[Values, np.ndarray]]

STRUCTURAL = ("degree", "rings", "walks", "wl")
UNITS = {"nodes": "node attribute", "edges": "edge attribute", "covariates": "covariate"}
# Edge features and covariates are dense, so a column of names must not give each its own.
MAX_DENSE_CATEGORIES = 256


@dataclass(frozen=True, slots=True)
class Options:
    """What the user asked of the encoder. Given these, a pass also learns its plan."""

    kinds: dict[str, Kind]
    structural: str | tuple[str, ...]
    node_identity: bool
    scale: bool


class Encoding:
    """One pass over packed graphs. `rows` are their indices in X, for error messages."""

    def __init__(
        self, graphs: PackedGraphs, rows: Index, plan: Plan, options: Options | None = None
    ) -> None:
        self.graphs, self.rows, self.plan, self.options = graphs, rows, plan, options
        self.topology = Topology(graphs)
        if options is not None:
            sizes = {"nodes": graphs.num_nodes, "edges": graphs.num_edges}
            unseen = [group for group, size in sizes.items() if not size]
            plan.update(marked=graphs.encoded, structure={}, unseen=unseen)
        elif graphs.encoded != plan["marked"]:
            now, then = ("is", "were not") if graphs.encoded else ("is not", "were")
            raise ValueError(
                f"Graph {rows[0]} {now} the output of a GraphEncoder, but the graphs in fit "
                f"{then}. Pass graphs in the same form as in fit."
            )
        self.nodes = self._attributes("nodes", graphs.node_ptr)
        self.edges = self._attributes("edges", graphs.edge_ptr)
        self.covariates = self._attributes("covariates", np.arange(len(graphs) + 1))
        if options is not None:
            plan["structural"] = self._choose_structural(options)
            plan["weights"] = self._learn_weights(options)
        n_given = len(self.nodes)
        self.nodes += self._structure()
        self.colours = self._colours()
        if options is not None:
            plan["n_colours"] = 0 if self.colours is None else int(self.colours.max(initial=0))
            plan["computed"] = _computed_columns(self.nodes, n_given)

    def node_features(self) -> tuple[np.ndarray, sparse.csr_array | None]:
        """The dense and the sparse columns. Nodes with no features at all get a single 1."""
        blocks = [block for block, _ in self.nodes if block.shape[1]]
        n = self.graphs.num_nodes
        dense = [block for block in blocks if isinstance(block, np.ndarray)]
        wide = [block for block in blocks if not isinstance(block, np.ndarray)]
        return (
            np.hstack(dense) if dense else np.ones((n, 0 if wide else 1), dtype=np.float32),
            sparse.hstack(wide, format="csr") if wide else None,
        )

    def edge_features(self) -> np.ndarray | None:
        """One row per packed edge."""
        return _joined(self.edges)

    def weights(self) -> np.ndarray:
        """One per entry of the topology's matrix."""
        matrix, rule = self.topology.matrix, self.plan["weights"]
        weights = matrix.data if rule["unit"] == 1 else matrix.data / np.float32(rule["unit"])
        if rule["compress"] and len(weights):
            # Parallel edges shrink by the factor of their total, so that they still add up to it.
            starts = np.diff(matrix.indices, prepend=-1) != 0
            starts[matrix.indptr[:-1][np.diff(matrix.indptr) > 0]] = True
            pair = np.cumsum(starts) - 1
            totals = np.maximum(np.abs(np.bincount(pair, weights=weights)), 1e-12)
            weights = weights * (np.arcsinh(totals) / totals).astype(np.float32)[pair]
        return weights

    def store(self) -> EncodedGraphs:
        """The graphs as tensors. The WL colours are the last sparse columns."""
        topology, node_ptr = self.topology, np.asarray(self.graphs.node_ptr, dtype=np.int64)
        matrix = topology.matrix
        scaled = sparse.csr_array((self.weights(), matrix.indices, matrix.indptr), matrix.shape)
        adjacency = Csr.from_scipy(scaled, symmetric=topology.symmetric)
        dense, wide = self.node_features()
        if count := self.plan["n_colours"]:
            numbers = np.zeros((len(dense), 0), int) if self.colours is None else self.colours
            block = colours.indicators(numbers, count)
            wide = block if wide is None else sparse.hstack([wide, block], format="csr")
        edge_attr, covariates = self.edge_features(), _joined(self.covariates)
        whole = GraphBatch(
            Features(torch.from_numpy(dense), None if wide is None else Csr.from_scipy(wide)),
            adjacency,
            None if edge_attr is None else torch.from_numpy(edge_attr[topology.order]),
            torch.tensor(node_ptr, dtype=adjacency.ptr.dtype),
            None if covariates is None else torch.from_numpy(covariates),
        )
        feature_ptr = None if wide is None else wide.indptr[node_ptr]
        return EncodedGraphs(whole, node_ptr, matrix.indptr[node_ptr], feature_ptr, topology.order)

    def _attributes(self, group: str, ptr: Index) -> Blocks:
        given: dict[str, Values] = getattr(self.graphs, group)
        if self.graphs.encoded:
            given = {name: values for name, values in given.items() if name != "node_type"}
        if self.options is not None:
            self.plan[group] = {
                name: self._learn(group, name, values, self.options)
                for name, values in given.items()
                if values.shape[0] and values.shape[1]
            }
        codes = self.plan[group]
        # If `fit` met no edges at all, no edge attribute is known, and none is a mismatch.
        if ptr[-1] == 0 or group in self.plan.get("unseen", ()):
            given = {name: np.zeros((0, code["width"])) for name, code in codes.items()}
        row = self.rows[np.argmax(np.diff(ptr) > 0)]
        for name in [*codes, *given]:
            width = given[name].shape[1] if name in given else 0
            if width != (fitted := codes[name]["width"] if name in codes else 0):
                raise ValueError(
                    f"Graph {row} has {_describe(group, name, width)}, but the graphs in fit had "
                    f"{_describe(group, name, fitted)}. Pass the same features as in fit."
                )
            if fitted and "numbers" in codes[name] and given[name].dtype.kind == "U":
                raise ValueError(
                    f"Graph {row} has text such as {str(given[name][0, 0])!r} in {UNITS[group]} "
                    f"{name!r}, which held numbers in fit. Pass numbers."
                )
        return [block for name, code in codes.items() for block in apply_code(given[name], code)]

    def _learn(self, group: str, name: str, values: Values, options: Options) -> Plan:
        if self.graphs.encoded and group != "covariates":
            return learn_code(values, "numbers", scale=False)
        kind = options.kinds.get(name, "categories" if name in ("node_type", "edge_type") else None)
        if kind == "numbers" and values.dtype.kind == "U":
            raise ValueError(
                f"The {UNITS[group]} {name!r} is listed in `numeric`, but holds text such as "
                f"{str(values[0, 0])!r}. Convert it to numbers, or leave it a category."
            )
        most = None if group == "nodes" else MAX_DENSE_CATEGORIES
        return learn_code(values, kind, options.scale, most)

    def _choose_structural(self, options: Options) -> list[str]:
        if self.graphs.encoded:
            return []
        chosen = ["identity"] if options.node_identity else []
        if options.structural == "minimal":
            return chosen if self.nodes else [*chosen, "degree_code"]
        asked = options.structural
        if asked == "auto" and options.node_identity and structure.is_complete(self.topology):
            asked = ()  # in full matrices over named things, these features are only noise
        elif asked == "auto":
            asked = structure.suitable(self.topology)
        else:
            self._warn_if_slow([name for name in ("rings", "walks") if name in asked])
        if "degree" in asked:
            chosen += ["degree_code", "degree"]
            chosen += [] if (self.topology.pairs.data == 1).all() else ["strength"]
        return chosen + [name for name in STRUCTURAL[1:] if name in asked]

    def _warn_if_slow(self, names: list[str]) -> None:
        if slow := [name for name in names if not structure.is_quick(self.topology, name)]:
            warnings.warn(
                f"Some graphs are too dense for the structural features {slow}, which are zero "
                "in them. Leave those out of `structural`, or keep only the strongest edges.",
                UserWarning,
                stacklevel=2,
            )

    def _learn_weights(self, options: Options) -> Plan:
        sizes = np.abs(self.topology.pairs.data)
        if self.graphs.encoded or not options.scale or not sizes.any() or (sizes == 1).all():
            return {"unit": 1.0, "compress": False}
        unit = float(np.median(sizes[sizes > 0]))
        return {"unit": unit, "compress": bool(sizes.max() > HEAVY_TAIL * unit)}

    def _structure(self) -> Blocks:
        blocks: Blocks = []
        codes = self.plan["structure"]
        for name in self.plan["structural"]:
            if name == "wl":
                continue
            values = structure.FEATURES[name](self.topology)
            if self.options is not None:
                kind: Kind = "numbers" if values.dtype.kind == "f" else "categories"
                codes[name] = learn_code(values, kind, self.options.scale)
            blocks += apply_code(values, codes[name])
        return blocks

    def _colours(self) -> Index | None:
        """(nodes, rounds): the numbers of the WL colours, which encoded graphs bring along."""
        graphs, topology = self.graphs, self.topology
        if graphs.encoded and "node_type" in graphs.nodes:
            return np.asarray(graphs.nodes["node_type"])
        if "wl" not in self.plan["structural"]:
            return None
        edge_hash = colours.hash_rows(self.edges, graphs.num_edges) if self.edges else None
        found = colours.refine(topology, colours.hash_rows(self.nodes, graphs.num_nodes), edge_hash)
        if self.options is not None:
            vocabulary = colours.learn_vocabulary(found, topology.graph_of_node)
            if self.options.structural == "auto" and not colours.recur(found, vocabulary):
                self.plan["structural"].remove("wl")
                return None
            self.plan["colours"] = vocabulary
        return colours.number(found, self.plan["colours"])


def _computed_columns(blocks: Blocks, n_given: int) -> np.ndarray:
    """Which columns of `node_features`, dense and then sparse, are structural."""
    order = sorted(range(len(blocks)), key=lambda i: not isinstance(blocks[i][0], np.ndarray))
    flags = [i >= n_given for i in order for _ in range(blocks[i][0].shape[1])]
    return np.array(flags or [False])


def _joined(blocks: Blocks) -> np.ndarray | None:
    dense = [densify(block) for block, _ in blocks if block.shape[1]]
    return np.hstack(dense) if dense else None


def _describe(group: str, name: str, width: int) -> str:
    return f"{UNITS[group]} {name!r} of width {width}" if width else f"no {UNITS[group]} {name!r}"
