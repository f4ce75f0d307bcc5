"""One module for each form in which users hold a graph, all with the functions of `Form`."""

from __future__ import annotations

import reprlib
from typing import Any

from sksmg.graphs.forms import matrices, molecules, networkx, pyg
from sksmg.graphs.forms.record import Form, InputTypeError

FORMS: tuple[Form, ...] = (pyg, molecules, networkx, matrices)


def find_form(graph: Any) -> Form | None:
    """The form that `graph` is in, or None if it is no graph."""
    for form in FORMS:
        if form.matches(graph):
            return form
    return None


def form_of(graph: Any) -> Form:
    """The form that `graph` is in."""
    form = find_form(graph)
    if form is None:
        raise InputTypeError(
            f"{reprlib.repr(graph)}, of type {type(graph).__name__}, is not a graph. Pass PyG "
            "Data, a networkx graph, an adjacency matrix, an (adjacency, features) pair, a SMILES "
            "string or an RDKit Mol."
        )
    return form
