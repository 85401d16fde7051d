"""The manual names all that the product has, and points only at what exists."""

import inspect
import re
from functools import cached_property

import click
import manual
import polars as pl
import pytest

import tmaflow
from tmaflow.cli import main

DOCS = manual.ROOT / "docs"
REFERENCE = DOCS / "reference"
each_page = pytest.mark.parametrize("page", manual.PAGES, ids=manual.title)


def options(command):
    own = (each for each in command.params if isinstance(each, click.Option))
    return {name for option in own for name in option.opts}


def members(kind):
    """Yield the public methods and properties that tmaflow itself defines on a class."""
    for owner in kind.__mro__:
        for name, member in vars(owner).items():
            if isinstance(member, property | cached_property | classmethod):
                member = getattr(member, "fget", None) or getattr(member, "func", member)
                member = inspect.unwrap(member)
            is_ours = inspect.isfunction(member) and member.__module__.startswith("tmaflow")
            if is_ours and not name.startswith("_"):
                yield name, member


def public():
    for name in tmaflow.__all__:
        yield name, (thing := getattr(tmaflow, name))
        if inspect.isclass(thing):
            yield from ((f"{name}.{inner}", member) for inner, member in members(thing))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", manual.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each link within the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_resolve(page):
    for path, anchor in links(page):
        assert path.is_file()
        assert not anchor or anchor in anchors(path), path


@each_page
def test_the_scripts_and_options_that_it_names_exist(page):
    words = manual.prose(page)
    for path in re.findall(r"\b(?:benchmarks|examples|scripts|tests)/[\w/*]+(?:\.py)?", words):
        assert any(manual.ROOT.glob(path)), path
    known = {"--help"}.union(*map(options, (main, *main.commands.values())))
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", words)) <= known


def test_the_source_points_at_pages_that_exist():
    files = [path for part in ("src", "benchmarks") for path in manual.ROOT.glob(f"{part}/**/*.py")]
    named = set(re.findall(r"docs/[\w/-]+\.md", manual.text(*files)))
    assert named and named <= set(map(manual.title, manual.PAGES))


def test_the_readmes_figures_are_those_of_the_page_on_accuracy():
    repeated = re.findall(r"(?<=\| )\d[^|]*(?= \|)", manual.text(manual.PAGES[0]))
    accuracy = manual.text(DOCS / "accuracy.md")
    assert repeated and not {figure for figure in repeated if figure not in accuracy}


def test_the_readme_leads_to_every_page():
    readme, *others = manual.PAGES
    assert set(others) <= {path for path, _ in links(readme)}


@pytest.mark.parametrize("name", main.commands)
def test_the_reference_names_each_command_and_option(name):
    pages = ["commands.md", "simulation.md"] if name == "simulate" else ["commands.md"]
    words = manual.text(*(REFERENCE / page for page in pages))
    assert f"`tmaflow {name}" in words
    assert not manual.unnamed(options(main.commands[name]), words)


def test_the_reference_names_each_file_of_a_study(desk):
    files = {path.name for path in (desk / "study").rglob("[!.]*")}
    words = manual.text(REFERENCE / "outputs.md", REFERENCE / "model.md")
    assert "place_passes.csv" in files and not manual.unnamed(files, words)


@pytest.mark.parametrize("table", ["flights", "routes", "place_passes"])
def test_the_reference_names_each_column(desk, table):
    columns = pl.read_csv(desk / "study" / f"{table}.csv", n_rows=0).columns
    words = manual.text(REFERENCE / "outputs.md", DOCS / "methods" / "indicators.md")
    assert not manual.unnamed(columns, words)


def test_the_reference_names_each_answer(desk):
    answers = tmaflow.Model.load(desk / "study").predict(desk / "tuesday.pcap")
    columns = {re.sub(r"_1\d0s$", "_60s", name) for name in answers.columns}
    assert not manual.unnamed(columns, manual.text(REFERENCE / "answers.md"))


def test_the_reference_names_each_public_name():
    names = {name.rpartition(".")[2] for name, _ in public()}
    assert {"mine", "passes", "flights", "load", "routes"} <= names
    assert not manual.unnamed(names, manual.text(REFERENCE / "python.md"))


def test_each_public_name_has_a_docstring_with_its_parameters():
    def lacking(thing):
        words = thing.__doc__
        if not words:
            return ["a docstring"]
        unbuilt = tmaflow.InputError, tmaflow.Study  # users get these, and do not make them
        takes = () if thing in unbuilt else inspect.signature(thing).parameters
        described = (
            re.search(rf"`{name}`|^ +\**{name}:", words, re.MULTILINE) or name in ("self", "cls")
            for name in takes
        )
        return [name for name, found in zip(takes, described, strict=True) if not found]

    assert not {name: lacks for name, thing in public() if (lacks := lacking(thing))}
