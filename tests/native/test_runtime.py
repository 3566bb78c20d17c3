"""The choice of instruction set and thread count, made when a process starts."""

import json
import os
import shutil
from pathlib import Path

from processes import run

import ordinal_native as on
from ordinal_native._native.runtime import kernels

INFO = on.build_info()


def info(before="", **environment):
    code = f"{before}\nimport json, ordinal_native as on; print(json.dumps(on.build_info()))"
    return json.loads(run(code, **environment).stdout)


def test_the_widest_level_is_the_default_and_threads_follow_omp_num_threads():
    found = info(OMP_NUM_THREADS="1")
    assert found["simd"] == INFO["simd_available"][-1]
    assert found["threads"] == 1


def test_another_level_can_be_forced_and_threads_follow_the_affinity():
    can_pin = hasattr(os, "sched_setaffinity")
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    found = info(pin if can_pin else "", ORDINAL_NATIVE_SIMD="scalar", OMP_NUM_THREADS="8")
    assert found["simd"] == "scalar"
    if can_pin:
        assert found["threads"] == 1


def test_only_a_build_without_vector_kernels_gives_advice(monkeypatch):
    monkeypatch.setattr(kernels, "simd_available", lambda: ["scalar", "baseline"])
    assert on.build_info()["advice"] == ""
    monkeypatch.setattr(kernels, "simd_available", lambda: ["scalar"])
    assert "Clang tools" in on.build_info()["advice"]


def test_an_impossible_level_is_refused():
    levels = ["sse9", *sorted({*kernels.INSTRUCTION_SETS} - {*INFO["simd_available"]})]
    code = f"""
        import os
        for level in {levels}:
            os.environ["ORDINAL_NATIVE_SIMD"] = level
            try:
                import ordinal_native
            except ValueError as error:
                print(error)
    """
    for level, message in zip(levels, run(code).stdout.splitlines(), strict=True):
        assert message.startswith(f"ORDINAL_NATIVE_SIMD={level}")
        assert str(INFO["simd_available"]) in message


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
