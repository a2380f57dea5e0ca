"""The manual's examples run, page by page, in a folder that holds the small shop's `sales.csv`.

Blocks marked `python` and `bash` are run. Blocks marked `sh` install or test the project, and are not.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from basketry.cli.main import COMMANDS
from basketry.ranker import fitting

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def learning_once():
    """Many pages fit the same ranker to the same sales, which is most of what a fit costs."""
    learn, fits = fitting.fit_ranker, {}

    def recall(signals, ranker, *rest):
        key = repr(ranker), signals.data.to_frame().write_csv(), signals.data.products.write_csv()
        if key not in fits:
            fits[key] = learn(signals, ranker, *rest)
        return fits[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "fit_ranker", recall)
        yield


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, basketry, small_csv, tmp_path, monkeypatch, learning_once):
    shutil.copy(small_csv, tmp_path / "sales.csv")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "basketry", f"mark a block with other programs as sh: {line}"
                done = basketry(*words[1:])
                assert done.status == 0, f"{line}\n{done.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], target


def test_the_reference_has_the_commands_and_flags_that_exist(basketry):
    def flags(text):
        return set(re.findall(r"--[a-z][a-z-]+", text)) - {"--help"}

    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"| `{name}" not in reference] == []
    assert flags(reference) == flags("".join(basketry(name, "--help").out for name in COMMANDS))
