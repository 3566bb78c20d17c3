"""Print an extra's requirements, so that pip can install them without rebuilding the kernels.

usage: python tools/requirements.py EXTRA
       python tools/requirements.py --installed EXTRA     with the package's own dependencies
       python tools/requirements.py --oldest     the dependencies and extras, at their lower bounds
"""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
SUPPORTED = "matplotlib", "onnx", "pandas", "polars", "pyarrow", "shap", "xgboost"


def requirements(extra: str) -> Iterator[str]:
    """The extra's requirements, with those of the extras that it includes."""
    for line in PROJECT["optional-dependencies"][extra]:
        name, _, included = line.partition("[")
        if name == PROJECT["name"]:
            for other in included.removesuffix("]").split(","):
                yield from requirements(other)
        else:
            yield line


def oldest() -> Iterator[str]:
    """What users install, and the libraries whose objects they give us, at their lower bounds."""
    in_tests = [line for line in requirements("test") if line.startswith(SUPPORTED)]
    for line in dict.fromkeys([*PROJECT["dependencies"], *in_tests, *requirements("dask")]):
        yield line.replace(">=", "==")
    yield "pyparsing<3.3"  # later ones warn about the oldest Matplotlib


if __name__ == "__main__":
    own = PROJECT["dependencies"] if sys.argv[1] == "--installed" else []
    print(*own, *(oldest() if sys.argv[1] == "--oldest" else requirements(sys.argv[-1])), sep="\n")
