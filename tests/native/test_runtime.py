"""The choice of SIMD level and thread count, made when a process starts."""

import os
import shutil
from pathlib import Path

import pytest
from processes import run

import ordinal_native as on
from ordinal_native._native.runtime import kernels

INFO = on.build_info()


def info(key, before="", **environment):
    code = f"{before}\nimport ordinal_native as on; print(on.build_info()[{key!r}])"
    return run(code, **environment).stdout.strip()


def test_the_widest_level_is_the_default_and_others_can_be_forced():
    assert info("simd") == INFO["simd_available"][-1]
    assert info("simd", ORDINAL_NATIVE_SIMD="scalar") == "scalar"


@pytest.mark.parametrize(
    "level", ["sse9", *sorted({*kernels.SIMD_LEVELS} - {*INFO["simd_available"]})]
)
def test_an_impossible_level_is_refused(level):
    message = run("import ordinal_native", ORDINAL_NATIVE_SIMD=level).stderr
    assert f"ValueError: ORDINAL_NATIVE_SIMD={level}" in message
    assert str(INFO["simd_available"]) in message


def test_threads_follow_omp_num_threads():
    assert info("threads", OMP_NUM_THREADS="1") == "1"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity on this system")
def test_threads_follow_the_affinity():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert info("threads", pin, OMP_NUM_THREADS="8") == "1"


def test_an_unbuilt_folder_says_what_to_do(tmp_path):
    unbuilt = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(on.__file__).parent, tmp_path / "ordinal_native", ignore=unbuilt)
    # An editable install would otherwise lend its extension to the copy.
    plain = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'ditable' not in repr(f)]"
    message = run(f"{plain}; import ordinal_native", cwd=tmp_path).stderr
    assert "ImportError: ordinal_native was imported from" in message
    assert "pip install -e ." in message


def test_importing_leaves_the_floating_point_mode_alone():
    code = """
        import struct, sys
        def probe(tiny=sys.float_info.min, one=1.0):
            return struct.pack("4d", tiny / 8, tiny / 8 * 2**60, one + 1.2e-16, one + 1e-16).hex()
        before = probe()
        import ordinal_native as on
        on.OrdinalLoss([0]).sklearn_obj([1] * 99_999, [13.5] * 99_999)
        print(before == probe())
    """
    assert run(code).stdout.strip() == "True"
