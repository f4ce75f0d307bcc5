"""The Python blocks of the README and the manual run, and the manual has every public name."""

import importlib
import re

import matplotlib.pyplot as plt
import pytest

from tests.conftest import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = ["sksmg", "sksmg.datasets", "sksmg.explain", "sksmg.nn", "sksmg.plot"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```py"), "start each block with ```python, not indented"
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    namespace = {"__name__": "__main__"}
    try:
        for block in blocks:
            # Padded, so that a traceback names the page's own line.
            source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
            exec(compile(source, page, "exec"), namespace)
    finally:
        plt.close("all")


@pytest.mark.parametrize("module_name", PUBLIC)
def test_each_public_name_is_in_the_api_page_with_an_example(module_name):
    module = importlib.import_module(module_name)
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    prefix = re.escape(module_name)
    in_summary = re.findall(rf"^   {prefix}\.(\w+)$", page, re.MULTILINE)
    in_full = re.findall(rf"^\.\. auto(?:class|function):: {prefix}\.(\w+)$", page, re.MULTILINE)
    assert sorted(in_summary) == sorted(in_full) == sorted(module.__all__)
    assert [name for name in module.__all__ if ">>>" not in getattr(module, name).__doc__] == []
