"""The examples in the README and the docs run, and print what the pages show."""

import re
import shlex
import shutil

import pytest
from support import ROOT

from conjugacy import analytic, compare, models, problem
from conjugacy.cli import main
from conjugacy.cli.arguments import parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
EXAMPLE = re.compile(r"(?<!<!-- needs a cluster -->\n)```(python|console)\n(.*?)```", re.DOTALL)


def assert_prints(example, capsys):
    """`...` stands for lines left out. Sampled figures differ between machines."""
    command, _, shown = example.replace("\\\n", "").partition("\n")
    words = shlex.split(command)[2:]
    capsys.readouterr()
    main(words)
    out, err = capsys.readouterr()

    def plain(text):
        sampled = words[0] != "fit" and "--model" not in words
        return " ".join((re.sub(r"-?\d[\d.,]*", "#", text) if sampled else text).split())

    for part in shown.split("...\n"):
        assert plain(part) in plain(err + out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch, capsys):
    text, names = page.read_text(encoding="utf-8"), {}
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, example in EXAMPLE.findall(text):
        if language == "console":
            assert_prints(example, capsys)
        else:
            exec(example, names)
    for name in filter(lambda name: name.startswith("test_"), names):
        names[name]()
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("package", [problem, analytic, models, compare])
def test_the_reference_has_every_public_name(package):
    assert [name for name in package.__all__ if not re.search(rf"\b{name}\b", REFERENCE)] == []


@pytest.mark.parametrize("command", ["study", "fit", "compare"])
def test_the_reference_has_every_option(command, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args([command, "--help"])
    options = set(re.findall(r"--[a-z][\w-]+", capsys.readouterr().out)) - {"--help"}
    assert options <= set(re.findall(r"--[\w-]+", REFERENCE))


def test_the_reference_has_every_key_of_the_json():
    record = compare.read_record(ROOT / "results" / "q2")
    assert [key for key in record if f"`{key}`" not in REFERENCE] == []
