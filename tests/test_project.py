"""The docs are whole and their examples run, types catch typos, and imports follow the layers."""

import ast
import graphlib
import importlib.metadata
import importlib.util
import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import lightgbm as lgb
import matplotlib.pyplot as plt
import numpy as np
import pytest
from surface import DEFINITIONS, HAS_DASK, MODULES, run_examples

import ordinal_native as on

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
}
EXAMPLES = {
    name: re.findall(r"```python\n(.*?)```", text, re.DOTALL) for name, text in PAGES.items()
}
WITH_EXAMPLES = [name for name, value in DEFINITIONS.items() if ">>> " in (value.__doc__ or "")]
PACKAGE = Path(on.__file__).parent

# CONTRIBUTING.md's table lists the folders, lowest first.
FOLDERS = re.findall(
    r"^\| `(_\w+)/` \|", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.MULTILINE
)
LAYERS = [*FOLDERS, "top level"]
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


# The cluster tests run dask.md.
@pytest.mark.parametrize("page", [name for name in PAGES if EXAMPLES[name] and name != "dask.md"])
def test_examples_in_the_docs(page):
    names = {}
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), names)
    if page == "example.md":
        assert names["cost"].total == pytest.approx(0.031, abs=0.004)
        assert names["cost"].by_feature["country"] == pytest.approx(names["cost"].total)
        shown = set(re.findall(r"images/(\S+\.png)", PAGES[page]))
        assert {path.name for path in Path().glob("*.png")} == shown


def test_demo(capsys):
    runpy.run_path(ROOT / "examples" / "demo.py")
    printed = capsys.readouterr().out
    ours, theirs = (
        float(re.search(rf"{name} +([\d.]+)", printed)[1]) for name in ("Classifier", "multiclass")
    )
    assert ours < theirs
    assert on.build_info()["simd"] in printed


def test_the_service_example(capsys):
    runpy.run_path(ROOT / "examples" / "service.py")["main"]()
    printed = capsys.readouterr().out
    known, unseen = map(float, re.findall(r"user: ([\d.]+)", printed))
    assert known != unseen
    assert 2.5 < unseen < 4.5
    assert "Column 'rated' of X is 'last night'" in printed
    before, after = map(float, re.findall(r"continuing: ([\d.]+)", printed))
    assert after < 0.9 * before


def test_the_version_is_the_installed_one():
    assert on.__version__ == importlib.metadata.version("ordinal-native")


def test_the_reference_lists_what_the_modules_export():
    listed = set(re.findall(r"^ +~(\S+)$", PAGES["reference.md"], re.MULTILINE))
    exported = {
        f"{module.__name__}.{name}"
        for module in MODULES
        for name in module.__all__
        if not inspect.ismodule(getattr(module, name))
    }
    assert {name for name in listed if HAS_DASK or ".dask." not in name} == exported


def sections(text):
    """A numpydoc docstring's summary, and its sections by title."""
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    return summary.strip(), dict(zip(rest[::2], rest[1::2], strict=True))


@pytest.mark.parametrize("name", DEFINITIONS)
def test_docstrings_are_whole(name):
    value = DEFINITIONS[name]
    summary, found = sections(inspect.cleandoc(value.__doc__ or ""))
    assert summary
    if isinstance(value, property):
        return
    signature = inspect.Signature() if value is on.DataWarning else inspect.signature(value)
    given = {p.name: p.kind for p in signature.parameters.values() if p.name not in ("self", "cls")}
    heads = re.findall(r"^([*\w][*\w, ]*?)(?: :.*)?$", found.get("Parameters", ""), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(heads))) == given.keys()
    open_ended = {key for key, kind in given.items() if kind == inspect.Parameter.VAR_KEYWORD}
    assert open_ended <= {"lightgbm_params"}
    assert found.keys() & ({"Attributes"} if inspect.isclass(value) else {"Returns", "Yields"})
    is_method = "." in value.__qualname__  # the example of its class serves for it
    assert is_method or ">>> " in found.get("Examples", "")


# The cluster tests run Dask's.
@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if not name.startswith("dask.")])
def test_examples_in_docstrings(name):
    assert run_examples(name) == ""


def test_a_type_checker_finds_a_misspelt_choice():
    pytest.importorskip("mypy")
    right = [
        'on.OrdinalLoss([0.0], link="probit")',
        'on.train({}, data, link="probit")',
        'on.LGBMOrdinalClassifier(link="probit")',
        'on.SequentialOrdinalClassifier(link="probit")',
        'on.LGBMOrdinalClassifier().predict([[0.0]], rule="mean")',
        'on.BlendedOrdinalClassifier().predict([[0.0]], rule="mean")',
    ]
    wrong = [line.replace("probit", "probti").replace("mean", "avg") for line in right]
    lines = ["import lightgbm, ordinal_native as on; data: lightgbm.Dataset", *wrong, *right]
    Path("user.py").write_text("\n".join(lines), "utf-8")
    # These take most of the time, and have no part in the choices.
    skipped = [
        "dask",
        "distributed",
        "matplotlib",
        "narwhals",
        "pandas",
        "polars",
        "pyarrow",
        "scipy",
        "sklearn",
    ]
    Path("mypy.ini").write_text(
        "[mypy]\nfollow_imports = silent\n"
        f"[mypy-{','.join(f'{name}.*' for name in skipped)}]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = True\n",
        "utf-8",
    )
    Path("found").mkdir()  # alone on the path, since mypy refuses site-packages there
    shutil.copytree(PACKAGE, "found/ordinal_native", ignore=shutil.ignore_patterns("*.so", "*.pyc"))
    report = subprocess.run(
        [sys.executable, "-m", "mypy", "--cache-dir", os.devnull, "user.py"],
        env=os.environ | {"MYPYPATH": "found"},
        capture_output=True,
        text=True,
    )
    errors = re.findall(r"user.py:(\d+): error: .*\[(.*)\]", report.stdout)
    assert errors == [(str(2 + i), "arg-type") for i in range(len(wrong))], report


def imports(source):
    """The whole name of everything that a file imports."""
    package = ".".join(["ordinal_native", *source.split("/")[:-1]])
    for node in ast.walk(SOURCES[source]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def layer(name):
    return LAYERS.index(name if name in LAYERS else "top level")


def test_the_top_level_holds_the_layers_and_public_modules():
    assert {source.split("/")[0] for source in SOURCES if "/" in source} == set(FOLDERS)
    assert [s for s in SOURCES if s.startswith("_") and "/" not in s] == ["__init__.py"]


def test_the_tests_mirror_the_folders():
    mirrored = {f"_{path.parent.name}" for path in (ROOT / "tests").glob("*/test_*.py")}
    assert mirrored == set(FOLDERS) - {"_common"}


def test_imports_follow_the_layers():
    wrong = []
    for source in SOURCES:
        own = layer(source.split("/")[0])
        for name in imports(source):
            package, folder, *_ = *name.split("."), ""
            upward = package == "ordinal_native" and layer(folder) > own
            if upward or (package == "lightgbm" and own < layer("_lightgbm")):
                wrong.append((source, name))
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    files = {
        f"ordinal_native/{source}".removesuffix(".py").replace("/", "."): source
        for source in SOURCES
    }
    needs = {
        module: {one for name in imports(source) for one in (name, name.rpartition(".")[0])}
        & files.keys()
        for module, source in files.items()
    }
    order = [*graphlib.TopologicalSorter(needs).static_order()]  # its error shows any circle
    assert order.index("ordinal_native._models.model") < order.index("ordinal_native.plot")


def private_names_of_lightgbm(source):
    """Those that a file imports, or takes from any object but its own."""
    data = lgb.Dataset(np.eye(2), [0, 1], params={"verbose": -1})
    holders = [
        lgb.basic,
        lgb.engine,
        lgb.callback,
        lgb.sklearn,
        data,
        lgb.Booster(data.params, data),
    ]
    private = {name for holder in holders for name in dir(holder) if re.match("_[^_]", name)}
    found = [name for name in imports(source) if re.match(r"lightgbm\b.*\._[^_]", name)]
    for node in ast.walk(SOURCES[source]):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
            found += private & {node.attr}
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("attr"):
            found += private & {getattr(argument, "value", None) for argument in node.args[1:2]}
    return found


def test_one_file_uses_lightgbm_s_private_names():
    assert list(filter(private_names_of_lightgbm, SOURCES)) == ["_lightgbm/private_api.py"]
