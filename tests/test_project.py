"""What holds for the project as a whole: its layers, its manual, its example and its wheel."""

import ast
import functools
import graphlib
import importlib.util
import inspect
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest
from _manual import NEEDS, QUICK, blocks, follow, name_of
from _render import PAGES
from _sections import ROOT

import dexgen.flows
from dexgen.design import Design
from dexgen.engines import engines
from dexgen.flows.cli import cli

SOURCE = ("flows", "verify", "runtime", "compiler", "hls_src", "constraints", "support")
"""Each imports only from those after it."""
BELOW_HARDWARE = ("constraints", "support")
"""Of `hls_src`, these may import `dexgen.errors` alone."""


@functools.cache
def parsed(text):
    return list(ast.walk(ast.parse(text)))


def nodes(folder, root=ROOT):
    return [(path, node) for path in (root / folder).rglob("*.py") for node in parsed(path.read_text())]


def commands(script):
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines() if "dexgen " in line)
    return [words[1:] for words in lines if words and Path(words[0]).name == "dexgen"]


def module_name(file):
    return ".".join(("dexgen", *Path(file.removeprefix("hls_src/")).with_suffix("").parts)).removesuffix(".__init__")


def imports(folder, root=ROOT):
    """Each file, from the root, with the dotted name of each thing that it imports, or takes from a module.

    Imports inside functions and under TYPE_CHECKING count like any other.
    """
    for path, node in nodes(folder, root):
        if isinstance(node, ast.Import | ast.ImportFrom):
            file = path.relative_to(root).as_posix()
            package = module_name(Path(file).with_name("__init__.py").as_posix())
            source = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
            source = importlib.util.resolve_name(source, package)
            yield from ((file, f"{source}.{alias.name}.".lstrip(".")) for alias in node.names)


def circle(root):
    """Modules under `root` of which each imports the next and the last is the first, or None if there are none.

    To import a module is to run the packages above it too, unless they are the importer's own.
    """
    files = (path.relative_to(root).as_posix() for folder in SOURCE for path in (root / folder).rglob("*.py"))
    needs = {module_name(file): set() for file in files}
    for file, name in (found for folder in SOURCE for found in imports(folder, root)):
        user, run = module_name(file), [name[: dot.start()] for dot in re.finditer(r"\.", name)]
        if run := [module for module in run if module in needs]:
            needs[user] |= {run[-1], *(above for above in run if not f"{user}.".startswith(f"{above}."))} - {user}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


def upward(folder, root=ROOT):
    """What the files of `folder` import of dexgen, other than from its own row and those below."""
    above = tuple(f"dexgen.{row}." for row in SOURCE[: SOURCE.index(folder)])
    found = [(file, name) for file, name in imports(folder, root) if name.startswith("dexgen.")]
    if folder in BELOW_HARDWARE:
        allowed = tuple(f"dexgen.{row}." for row in (*SOURCE[SOURCE.index(folder) :], "errors"))
        return [(file, name) for file, name in found if not name.startswith(allowed)]
    return [(file, name) for file, name in found if name.startswith(above)]


def planted(root, files):
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text)
    return root


@pytest.mark.parametrize("folder", SOURCE[1:])
def test_imports_run_one_way(folder):
    assert list(imports(folder))
    assert upward(folder) == []


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("support", "design"),
        ("support", "constraints"),
        ("hls_src", "compiler"),
        ("compiler", "runtime"),
        ("runtime", "verify"),
        ("verify", "flows"),
    ],
)
def test_an_import_from_a_higher_row_is_found(tmp_path, folder, name):
    planted(
        tmp_path, {f"{folder}/a.py": f"from dexgen.errors import BadInput\ndef late():\n    from dexgen import {name}"}
    )
    assert upward(folder, tmp_path) == [(f"{folder}/a.py", f"dexgen.{name}.")]


def test_no_imports_make_a_circle():
    assert circle(ROOT) is None


@pytest.mark.parametrize(
    "back",
    [
        "from dexgen.verify.a import thing",
        "def late():\n    import dexgen.verify.a",
        "if TYPE_CHECKING:\n    from dexgen.verify import a",
        "from ..a import thing",
    ],
)
@pytest.mark.parametrize("file", ["c", "__init__"])
def test_a_planted_circle_is_found(tmp_path, back, file):
    files = {"verify/a.py": "from dexgen.verify.b.c import other", "verify/b/__init__.py": "", "verify/b/c.py": ""}
    assert circle(planted(tmp_path, files)) is None
    found = circle(planted(tmp_path, {f"verify/b/{file}.py": back}))
    assert set(found) == {"dexgen.verify.a", module_name(f"verify/b/{file}.py")}


def unresolved(text):
    """The dotted names in `text`, and those in its `from` imports, that do not lead to anything."""
    names = set(re.findall(r"(?<![\w/.-])dexgen(?:\.[A-Za-z_]\w*)+", text))
    for module, taken in re.findall(r"from (dexgen[\w.]*) import (\([^)]*\)|\w+(?:, \w+)*)", text):
        names |= {f"{module}.{name}" for name in re.findall(r"(?:^|[(,])\s*(\w+)", taken)}
    missing = []
    for name in sorted(names):
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            missing.append(name)
    return missing


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_dotted_name_that_the_manual_shows_imports(page):
    assert unresolved(page.read_text()) == []


def test_a_name_that_is_gone_is_found():
    text = "`dexgen.shell.shape.Shape.of`, `dexgen.shell.gone`.\nfrom dexgen.design import Design, Gone\n"
    assert unresolved(text) == ["dexgen.design.Gone", "dexgen.shell.gone"]


@pytest.mark.parametrize("engine", engines())
def test_only_an_engines_own_files_import_it(engine):
    packages = (f"dexgen.engines.{engine}.", f"dexgen.verify.engines.{engine}.")
    users = {file for folder in SOURCE for file, name in imports(folder) if name.startswith(packages)}
    own = rf"/{engine}(/|\.py)" + ("|^flows/network/stochastic/" if engine == "isc" else "")
    assert users
    assert [file for file in users if not re.search(own, file)] == []


def test_no_flow_branches_on_an_engines_name():
    tests = [(path, node) for path, node in nodes("flows") if isinstance(node, ast.Compare | ast.MatchValue)]
    literals = [(path, part.value) for path, node in tests for part in ast.walk(node) if isinstance(part, ast.Constant)]
    assert literals
    assert not [found for found in literals if found[1] in engines()]


def test_every_command_has_a_python_function():
    assert len(dexgen.flows.__all__) == len(cli.list_commands(click.Context(cli)))
    assert all(callable(getattr(dexgen.flows, name)) for name in dexgen.flows.__all__)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_manuals_links_lead_somewhere_and_its_commands_parse(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    for block in blocks(page):
        assert set(block.needs) <= NEEDS.keys()
        assert block.runs or not re.search(r"^(dexgen|python) ", block.text, re.M), "mark it as sh, so that it is run"
        if block.language == "python":
            ast.parse(block.text)
        for name, *arguments in commands(block.text) if block.language == "sh" else ():
            cli.get_command(click.Context(cli), name).make_context(name, arguments)


def test_the_readme_lists_every_page():
    listed = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in listed] == []


@pytest.mark.parametrize("name", QUICK)
def test_the_quick_pages_run_as_typed(tmp_path, name):
    """benchmarks/manual.py runs the others."""
    assert [block for block, lacking in follow(ROOT / "docs" / f"{name}.md", tmp_path) if not lacking]


def test_an_example_that_fails_is_reported_and_one_that_cannot_run_is_listed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\n# Needs a board.\nfalse\n```\n```sh\ndexgen synth absent\ntrue\n```\n")
    following = follow(page, tmp_path)
    assert next(following)[1] == ["a board"]
    with pytest.raises(AssertionError, match=r"(?s)page.md:5: .*holds no design.json"):
        next(following)


def test_the_committed_design_is_current(tmp_path):
    """If not: dexgen generate --groups 2 --lanes 8"""
    dexgen.flows.generate(Design(groups=2, lanes=8), tmp_path)
    fresh = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "lock"]
    committed = ROOT / "generated" / "dex-2x8"
    assert [p.name for p in fresh if p.read_bytes() != (committed / p.relative_to(tmp_path)).read_bytes()] == []


def test_the_wheel_holds_every_source_file_and_one_package(tmp_path):
    for name in SOURCE:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    files = [path.relative_to(tmp_path) for name in SOURCE for path in (tmp_path / name).rglob("*") if path.is_file()]
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "."], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"dexgen/{str(path).removeprefix('hls_src/')}" for path in files}


@pytest.mark.parametrize("name", dexgen.flows.__all__)
def test_a_public_function_documents_each_argument(name):
    function = getattr(dexgen.flows, name)
    documented = re.findall(r"^    ([a-z_0-9]+): ", inspect.getdoc(function), re.M)
    assert documented == list(inspect.signature(function).parameters)
