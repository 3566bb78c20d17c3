"""Everything public, and a way to run the examples in its docstrings."""

import doctest
import importlib
import inspect
from importlib.util import find_spec

import lightgbm as lgb
import numpy as np
import pytest

import ordinal_native as on

# The bare name would also find the folder of tests that is called so.
HAS_DASK = bool(find_spec("distributed") and find_spec("distributed.client"))
MODULES = [
    importlib.import_module(f"ordinal_native{name}")
    for name in ["", ".diagnostics", ".metrics", ".plot", ".reference", *[".dask"] * HAS_DASK]
]


def need_dask():
    if not HAS_DASK:
        pytest.skip("Dask is not installed")


def is_ours(value):
    function = value.fget if isinstance(value, property) else value
    is_code = inspect.isfunction(function) or inspect.isclass(function)
    return is_code and function.__module__.partition(".")[0] == "ordinal_native"


def members(cls):
    """The public methods and properties that we wrote, inherited ones included."""
    found = {name: inspect.getattr_static(cls, name) for name in dir(cls) if name[0] != "_"}
    plain = {name: getattr(value, "__func__", value) for name, value in found.items()}
    return {name: value for name, value in plain.items() if is_ours(value)}


def _definitions():
    names = {}  # a method that several classes inherit goes by its first name
    for module in MODULES:
        for name in module.__all__:
            value, whole = getattr(module, name), f"{module.__name__}.{name}".partition(".")[2]
            if is_ours(value):
                names.setdefault(value, whole)
            for part, member in members(value).items() if inspect.isclass(value) else []:
                names.setdefault(member, f"{whole}.{part}")
    return {name: value for value, name in names.items()}


DEFINITIONS = _definitions()


def run_examples(name, **more):
    """Return doctest's report, which is empty if all is well."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.digitize(2 * X[:, 0] + rng.normal(size=300), [-1, 1])
    names = {"on": on, "np": np, "lgb": lgb, "X": X, "y": y} | more
    text, report = inspect.getdoc(DEFINITIONS[name]) or "", []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    doctest.DocTestRunner(verbose=False, optionflags=flags).run(examples, out=report.append)
    return "".join(report)
