"""Running code in a new interpreter."""

import os
import subprocess
import sys
import textwrap


def command(code):
    return [sys.executable, "-c", textwrap.dedent(code)]


def run(code, cwd=None, **environment):
    kept = {k: v for k, v in os.environ.items() if k != "ORDINAL_NATIVE_SIMD"}
    # The limit only ends a hang. Under the sanitizers, the longest program takes two minutes.
    options = {"capture_output": True, "text": True, "timeout": 300}
    return subprocess.run(command(code), cwd=cwd, env=kept | environment, **options)
