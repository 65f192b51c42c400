"""The includes and imports of the sources must point down the layers that docs/architecture.md describes."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "suture"

_SYMBOLIC = ["ir/support/", "ir/symbolic/"]
_GRAPH = [*_SYMBOLIC, "ir/graph/"]
_IR = [*_GRAPH, "ir/arrays/", "ir/schedule/"]
_BACKEND = [*_IR, "passes/", "runtime/", "backend/"]
_FRONTEND = [*_BACKEND, "frontend/"]
# A file may include the folders in the row of the innermost folder that holds it.
MAY_INCLUDE = {
    "ir/support/": ["ir/support/"],
    "ir/symbolic/": _SYMBOLIC,
    "ir/public_shapes/": [*_SYMBOLIC, "ir/public_shapes/"],
    "ir/graph/": _GRAPH,
    "ir/arrays/": [*_GRAPH, "ir/arrays/"],
    "ir/schedule/": [*_GRAPH, "ir/schedule/"],
    "passes/": [*_IR, "passes/"],
    "runtime/": [*_IR, "runtime/"],
    "backend/": _BACKEND,
    "frontend/": _FRONTEND,
    "frontend/bindings/": [*_FRONTEND, "ir/public_shapes/"],
}
TOP_FOLDERS = ("ir/", "passes/", "runtime/", "backend/", "frontend/")
LLVM_HEADERS = ("llvm/", "llvm-c/")
PYTHON_HEADERS = ("Python.h", "frameobject.h", "structmember.h", "cpython/", "internal/pycore", "pybind11/", "numpy/")


def sources(*folders):
    """This gives the path and the text of each C++ file. A folder with none has moved, and its rule would be idle."""
    found = {}
    for folder in folders:
        paths = sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cc", ".def", ".inc"))
        assert paths, f"{folder} has no sources"
        found |= {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    return found


def includes(*folders):
    for path, text in sources(*folders).items():
        for header in re.findall(r'(?m)^\s*#\s*include\s*["<](.+?)[">]', text):
            yield path, header


def includes_of(headers, *folders):
    return [f"{path} includes {header}" for path, header in includes(*folders) if header.startswith(headers)]


def layer_of(path):
    return max((folder for folder in MAY_INCLUDE if path.startswith(folder)), key=len, default=None)


def test_each_source_is_in_a_layer():
    assert [path for path in sources(*TOP_FOLDERS) if layer_of(path) is None] == []


def test_includes_name_their_folder_from_the_root():
    """A relative include would escape the other checks."""
    assert [
        f"{path} includes {header}"
        for path, header in includes(*TOP_FOLDERS)
        if ((ROOT / path).parent / header).is_file()
    ] == []


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_no_include_goes_up_a_layer(layer):
    assert [
        f"{path} includes {header}"
        for path, header in includes(layer)
        if layer_of(path) == layer
        and header.startswith(TOP_FOLDERS)
        and not header.startswith(tuple(MAY_INCLUDE[layer]))
    ] == []


def test_the_runtime_and_what_it_may_include_have_no_llvm():
    assert includes_of(LLVM_HEADERS, "ir/", "runtime/") == []


def test_only_the_frontend_sees_python():
    assert includes_of(PYTHON_HEADERS, "ir/", "passes/", "runtime/", "backend/") == []


def test_the_tracer_includes_no_array_library():
    libraries = ("frontend/ops/numpy/", "frontend/ops/torch/", "frontend/python/torch_api.h")
    assert includes_of(libraries, "frontend/tracer/") == []


def test_the_tracer_names_no_array_library():
    assert [
        f"{path}:{number}: {line.strip()}"
        for path, text in sources("frontend/tracer/").items()
        for number, line in enumerate(text.splitlines(), 1)
        if re.search(r"\b(numpy|torch)::", line)
    ] == []


def import_statements(node):
    """Those inside functions count, since they only hide a circle. Those under `TYPE_CHECKING` never run."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from import_statements(child)


def import_graph(package):
    """This maps each module of a package to those that it imports. `from a import b` means `a.b` if that is one."""
    # The extension module is known by its stub.
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in sorted(package.rglob("*.py*"))
        if path.suffix in (".py", ".pyi")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        statements = import_statements(ast.parse(path.read_text(encoding="utf-8"))) if path.suffix == ".py" else []
        for statement in statements:
            names = [alias.name for alias in statement.names]
            if isinstance(statement, ast.ImportFrom):
                above = path.relative_to(package.parent).parts[: -statement.level] if statement.level else ()
                origin = ".".join(filter(None, [*above, statement.module]))
                names = [f"{origin}.{name}" if f"{origin}.{name}" in paths else origin for name in names]
            graph[module] |= {name for name in names if name in paths and name != module}
    return graph


def circle_in(graph):
    """This gives modules of which each imports the next, and the last is the first, or nothing if there are none."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_modules_import_each_other_in_a_circle():
    graph = import_graph(PACKAGE)
    assert "suture._compile" in graph["suture"]
    assert " imports ".join(circle_in(graph)) == ""


@pytest.mark.parametrize(
    ("source", "is_circle"),
    [
        ("import package.a", True),
        ("from package.a import name", True),
        ("def f():\n    from . import a", True),
        ("if TYPE_CHECKING:\n    from package import a", False),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    from package import a", True),
    ],
    ids=["module", "name", "in a function", "for types", "at run time"],
)
def test_a_circle_is_found_in_each_form_of_import_that_runs(source, is_circle, tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    for name, text in {"__init__": "", "a": "from package import b", "b": source}.items():
        (package / f"{name}.py").write_text(text)
    assert bool(circle_in(import_graph(package))) == is_circle
