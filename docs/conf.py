from typing import Any

import sksmg

project = "sksmg"
release = sksmg.__version__
copyright = "the sksmg developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build"]
default_role = "literal"
highlight_language = "none"  # the docstrings' literal blocks are equations
myst_heading_anchors = 3
smartquotes = False  # it would curl the quotes of default="auto"

autodoc_default_options = {"members": True, "inherited-members": True, "undoc-members": True}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autosummary_generate = False
numpydoc_show_class_members = False

html_theme = "furo"
html_title = "sksmg"
# Small enough that a line of 100 characters needs no scroll bar.
html_theme_options = {"light_css_variables": {"code-font-size": "72%"}}
toc_object_entries_show_parents = "hide"


def skip_boilerplate(
    app: Any, kind: str, name: str, member: Any, skip: bool, options: Any
) -> bool | None:
    """Show only what sksmg defines. A class's docstring already lists its attributes."""
    function = getattr(member, "fget", member)
    ours = callable(function) and str(getattr(function, "__module__", "")).startswith("sksmg.")
    return None if ours else True


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_boilerplate)
