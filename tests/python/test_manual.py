"""Runs each block of Python in the manual's page. Its comments that start `# =>` are its output."""

import re
from pathlib import Path

import pytest

import heddle

PAGE = (Path(__file__).resolve().parents[2] / "docs/python.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_a_block_prints_what_it_says(block, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = re.findall(r"# => (.*)", block)
    assert expected
    exec(compile(block, "example.py", "exec"), {})  # noqa: S102
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("module", [heddle, heddle.ops, heddle.autodiff])
def test_the_page_mentions_every_public_name(module):
    assert [name for name in module.__all__ if not re.search(rf"[`.]{name}\b", PAGE)] == []
