"""Discs and lines, sized by the room that the layout leaves."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from sksmg.graphs.export import GraphIds
from sksmg.plot._display import inches

MAX_LABELLED = 50
# Bounds on a node's radius, in points.
SMALLEST, LARGEST = 2.0, 15.0


class NodeLink:
    """One panel. Shapes are in data units, so arrows meet their nodes at any figure size."""

    def __init__(self, ax: Any, pos: np.ndarray) -> None:
        self.ax, self.pos = ax, pos
        distinct = np.unique(pos, axis=0) if len(pos) else np.zeros((1, 2))
        spacing = 1.0
        if len(distinct) > 1:
            spacing = float(np.median(KDTree(distinct).query(distinct, 2)[0][:, 1]))
        low, high = distinct.min(axis=0), distinct.max(axis=0)
        margin = 0.7 * spacing + 0.02 * (high - low).max()
        # Points per data unit; a colour bar may yet take a little of the room.
        self.zoom = 65 * float((inches(ax) / (high - low + 2 * margin)).min())
        self.size = float(np.clip(0.33 * spacing * self.zoom, SMALLEST, LARGEST))
        self.radius = self.size / self.zoom
        ax.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
        ax.set_aspect("equal")
        ax.set_axis_off()

    def edges(
        self, source: Any, target: Any, strength: Any, colour: str | None = None, arrows: Any = None
    ) -> None:
        """Lines that grow wider and darker with `strength`, from 0 to 1. Parallel ones merge.

        There are arrowheads if `arrows`, or by default if some edge has no reverse.
        """
        from matplotlib import collections, colors

        n = len(self.pos)
        strength = np.broadcast_to(strength, len(source))
        if arrows is None:
            arrows = not has_edges(target, source, source, target, n).all()
        if not arrows:
            source, target = np.minimum(source, target), np.maximum(source, target)
        order = np.argsort(-strength, kind="stable")
        first = np.unique(_keys(source, target, n)[order], return_index=True)[1]
        drawn = order[np.sort(first)[::-1]]  # the strongest of each pair, weakest pairs first
        source, target, strength = source[drawn], target[drawn], strength[drawn]

        # The more lines cross, the fainter all but the strongest must be for those to show.
        faint = np.clip(3 * n / max(len(drawn), 1), 0.03, 1)
        strength = (strength / max(strength.max(initial=0), 0.5)) ** min(1 / faint, 6)
        rgba = np.ones((len(drawn), 4))
        rgba[:, :3] = colors.to_rgb(colour) if colour else (0.7 - 0.6 * strength)[:, None]
        rgba[:, 3] = faint + (1 - faint) * strength
        width = np.clip(self.size / 8, 0.5, 1.2) * (1 + 2 * strength)

        loop = source == target
        start, end = self.pos[source[~loop]], self.pos[target[~loop]]
        length = np.linalg.norm(end - start, axis=1, keepdims=True)
        unit = (end - start) / np.maximum(length, 1e-300)
        if arrows:
            head = np.clip(0.7 * self.size, 2.5, 8) / self.zoom
            tip = end - self.radius * unit
            end = tip - head * unit
            side = 0.45 * head * unit[:, ::-1] * [1, -1]
            heads: Any = np.stack([tip, end + side, end - side], axis=1)
            self._add(collections.PolyCollection(heads, fc=rgba[~loop], lw=0), "arrows")
        lines: Any = np.stack([start, end], axis=1)
        self._add(collections.LineCollection(lines, colors=rgba[~loop], lw=width[~loop]), "edges")
        if loop.any():
            centres = self.pos[source[loop]] + 0.7 * self.radius
            self._discs(centres, 0.7 * self.radius, "loops", fc="none", ec=rgba[loop])

    def nodes(self, rgba: np.ndarray, rank: Any = None) -> None:
        """Discs, those of the highest `rank` on top."""
        order = np.arange(len(rgba)) if rank is None else np.argsort(rank, kind="stable")
        style = {"fc": rgba[order], "ec": "0.35", "lw": min(0.8, self.size / 8)}
        self._discs(self.pos[order], self.radius, "nodes", **style)

    def labels(self, ids: GraphIds, rgba: np.ndarray) -> None:
        """The nodes' ids, if they can be read: inside the discs if they fit, else below."""
        names = [short(node) for node in ids.node_ids]
        if not names or len(names) > MAX_LABELLED:
            return
        fitting = min(10, 1.3 * self.size, 2.9 * self.size / max(*map(len, names), 1))
        dark = rgba[:, :3] @ [0.3, 0.59, 0.11] < 0.5
        below = {"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5}
        for name, (x, y), on_dark in zip(names, self.pos, dark, strict=True):
            style: dict[str, Any] = {"ha": "center", "parse_math": False, "zorder": 3}
            if fitting >= 5.5:
                ink = "white" if on_dark else "black"
                self.ax.text(x, y, name, size=fitting, color=ink, va="center_baseline", **style)
            elif self.size >= 7:
                size = float(np.clip(0.7 * self.size, 6, 9))
                self.ax.text(
                    x, y - 1.2 * self.radius, name, size=size, va="top", bbox=below, **style
                )

    def _discs(self, centres: np.ndarray, radius: float, label: str, **style: Any) -> None:
        from matplotlib.collections import EllipseCollection

        place = {"units": "xy", "offsets": centres, "offset_transform": self.ax.transData}
        self._add(EllipseCollection(2 * radius, 2 * radius, 0, **place, **style), label)

    def _add(self, collection: Any, gid: str) -> None:
        collection.set(gid=gid, zorder=2 if gid == "nodes" else 1)
        self.ax.add_collection(collection, autolim=False)


def short(node: Any) -> str:
    name = str(node)
    return name if len(name) <= 16 else name[:15] + "…"


def has_edges(source: Any, target: Any, in_source: Any, in_target: Any, n: int) -> np.ndarray:
    """For each edge of the first list, whether the second list has it."""
    return np.isin(_keys(source, target, n), _keys(in_source, in_target, n))


def _keys(source: np.ndarray, target: np.ndarray, n: int) -> np.ndarray:
    return source.astype(np.int64) * n + target
