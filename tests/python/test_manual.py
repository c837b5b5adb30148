"""Runs each block of Python in the manual, and in each release's. `# =>` starts its output."""

import re
from pathlib import Path

import pytest
from signatures import list_signatures

import heddle

ROOT = Path(__file__).resolve().parents[2]
RELEASES = sorted(ROOT.glob("tests/releases/frozen/*"))
PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
FILES = [ROOT / "README.md", ROOT / "docs/python.md", *(each / "python.md" for each in RELEASES)]
TEXT = "".join(file.read_text(encoding="utf-8") for file in FILES)
BLOCKS = list(dict.fromkeys(re.findall(r"^```python\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)))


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


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_names_and_parameters_are_kept(release):
    frozen = (release / "python-names.txt").read_text(encoding="utf-8").splitlines()
    assert "heddle.Runtime.submit after" in frozen
    assert set(frozen) - set(list_signatures()) == set()
