"""The Python examples of the manual run, each page from top to bottom."""

import re
import shutil

import pytest

from support import REPOSITORY, command

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]
EXAMPLES = {
    page.name: blocks
    for page in sorted(PAGES)
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


# The tests of PyTorch and Spark run those pages.
@pytest.mark.parametrize("page", sorted(EXAMPLES.keys() - {"pytorch.md", "spark.md"}))
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {})


VERBS = [
    "fit",
    "solve",
    "predict",
    "compare",
    "lr-find",
    "path",
    "sweep",
    "digest",
    "online",
    "curve",
    "nmf",
    "completions",
]


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example(verb):
    assert f"perpend {verb} " in command(verb, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_commands_and_flags(shell):
    script = command("completions", shell).stdout
    assert all(word in script for word in [*VERBS, "test-size"])
