"""The public surface may only grow. Run this module to add new names to the pinned ones."""

import dataclasses
import importlib
import inspect
import json
from pathlib import Path

import numpy as np
import pytest

from sksmg import nodes

PINNED = Path(__file__).with_name("public_api.json")
MODULES = ["sksmg", "sksmg.datasets", "sksmg.explain", "sksmg.nn", "sksmg.plot"]
# What scikit-learn's mixins give the estimators is promised too.
INHERITED = {"fit_transform", "get_feature_names_out", "set_output"}


def signature(function):
    """Each parameter's name, kind and default, in order."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def surface():
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = signature(item)
            for member, value in inspect.getmembers(item) if inspect.isclass(item) else ():
                definition = value.fget if isinstance(value, property) else value
                ours = getattr(definition, "__module__", "") or ""
                if member[0] != "_" and (ours.startswith("sksmg") or member in INHERITED):
                    found[f"{path}.{member}"] = signature(value) if callable(value) else []
            if dataclasses.is_dataclass(item):
                found[path] = []  # users read these records, and do not build them
                found |= {f"{path}.{field.name}": [] for field in dataclasses.fields(item)}
    return found


def breaks(old, new):
    """Why a call that suits the old signature might not suit the new one, if it might not."""
    if new is None:
        return "it is gone"
    positional = [p for p in old if p[1].startswith("POSITIONAL")]
    if [p[0] for p in new[: len(positional)]] != [p[0] for p in positional]:
        return "its positional parameters moved"
    if changed := [p[0] for p in old if p not in new]:
        return f"{changed} changed or are gone"
    if required := [p[0] for p in new if p not in old and p[2] is None and "VAR" not in p[1]]:
        return f"{required} are new and have no default"
    return None


def broken_promises(pinned, now):
    return {name: why for name, old in pinned.items() if (why := breaks(old, now.get(name)))}


def test_nothing_pinned_has_changed():
    assert broken_promises(json.loads(PINNED.read_text()), surface()) == {}


def test_everything_public_is_pinned():
    assert surface() == json.loads(PINNED.read_text()), "run python -m tests.test_public_api"


def test_a_node_view_keeps_what_the_manual_promises():
    view = nodes(np.ones((3, 3)))[1:]
    assert (len(view), view.shape, view.ids.tolist()) == (2, (2,), [1, 2])


@pytest.mark.parametrize(
    ("new", "allowed"),
    [
        (lambda X, y=None, *, k=3, more=1: None, True),
        (lambda X, y=None, more=1, *, k=3: None, True),
        (lambda X, more=1, y=None, *, k=3: None, False),
        (lambda X, y=None, *, k=3, more: None, False),
        (lambda X, y=None, *, k=4: None, False),
        (lambda X, y=None: None, False),
    ],
)
def test_only_additions_are_allowed(new, allowed):
    old = signature(lambda X, y=None, *, k=3: None)
    assert (breaks(old, signature(new)) is None) == allowed


if __name__ == "__main__":
    current = surface()
    if PINNED.exists() and (broken := broken_promises(json.loads(PINNED.read_text()), current)):
        raise SystemExit(f"These changes would break users' programs: {broken}")
    lines = [f"{json.dumps(name)}: {json.dumps(current[name])}" for name in sorted(current)]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
