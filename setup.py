"""Build the extensions: Cython, one object for each instruction set, and OpenMP where it works.

ORDINAL_NATIVE_OPENMP=1 makes OpenMP a requirement and =0 leaves it out.
ORDINAL_NATIVE_VECTORS=1 makes the vector kernels a requirement: on Windows they need clang.
ORDINAL_NATIVE_DEBUG=1 adds AddressSanitizer, UBSan and Cython's bounds checks.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

DEBUG = os.environ.get("ORDINAL_NATIVE_DEBUG") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g1"] if DEBUG else []
OPTIMISE = ["-O1" if DEBUG else "-O3", "-g0", "-fvisibility=hidden", *SANITIZERS]
# Free-threaded Python lacks this stable ABI, so it gets a wheel for its own version.
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")

# src/common/platform.h must test for every feature named here.
INSTRUCTION_SETS = {
    "baseline": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"],
}
FOLDERS = [path.as_posix() for path in sorted(Path("src").iterdir()) if path.is_dir()]
EXTENSIONS = sorted(Path("src").glob("*/*.pyx"))
# Some have a vector source, whose entry points' names start alike.
VECTOR_SOURCES = {
    "distribution_kernels": ("src/distribution/cumulative.cpp", "ordinal_cumulative_"),
    "kernels": ("src/loss/kernels.cpp", "ordinal_block_"),
    "shap_kernels": ("src/shap/shap.cpp", "ordinal_shap_"),
    "tree_kernels": ("src/trees/trees.cpp", "ordinal_trees_"),
}
# The kernels need no C++ library. None of these flags reorders arithmetic, as fast-math would.
KERNEL_FLAGS = [
    "-std=c++17",
    "-fno-exceptions",
    "-fno-rtti",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fno-trapping-math",
]
# gcc then interleaves independent chains of arithmetic, which saves up to a tenth in float64.
# In the tree kernel it would only spill registers.
SCHEDULING = ["-fschedule-insns", "-fsched-pressure"]
# MSVC has no vector extensions, but links with clang's objects. They need none of its headers.
FOR_WINDOWS = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-Wall"]
OPENMP_PROGRAM = "#include <omp.h>\nint probe(void) { return omp_get_max_threads(); }\n"


class BuildKernels(build_ext):
    """Adds the flags and objects that depend on the compiler."""

    def builds(self, program: str, compile_flags: list[str], link_flags: list[str]) -> bool:
        """Whether a small C program compiles and links."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(program)
            library = self.compiler.shared_object_filename("probe", output_dir=folder)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compile_flags)
                # Not link_shared_lib, for which MSVC's linker would look for a main function.
                self.compiler.link_shared_object(objects, library, extra_postargs=link_flags)
            except (CompileError, LinkError):
                return False
        return True

    def targets(self, condition: str) -> bool:
        """Whether the preprocessor finds a condition true, which also holds in a cross build."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(f"int probe;\n#if !({condition})\nint condition_fails = 1;\n#endif\n")
            (output,) = self.compiler.compile([str(source)], folder)
            return b"condition_fails" not in Path(output).read_bytes()

    @cached_property
    def is_x86(self) -> bool:
        """Whether the build is for x86-64."""
        return self.targets("defined(__x86_64__) || defined(_M_X64)")

    @cached_property
    def is_windows(self) -> bool:
        """Whether the build is for Windows."""
        return self.targets("defined(_WIN32)")

    def find_clang(self) -> str | None:
        """Look on the PATH, in the Visual Studio that is in use, and where LLVM installs itself."""
        around_compiler = Path(getattr(self.compiler, "cc", "")).parents
        folders = [
            os.environ.get("PATH", ""),
            *(folder / "Llvm/x64/bin" for folder in around_compiler if folder.name == "Tools"),
            Path(os.environ.get("PROGRAMFILES", "/"), "LLVM/bin"),
        ]
        return shutil.which("clang", path=os.pathsep.join(map(str, folders)))

    def add_openmp(self, ext: Extension) -> None:
        """Use OpenMP if it is wanted and works."""
        wanted = os.environ.get("ORDINAL_NATIVE_OPENMP")
        if self.compiler.compiler_type == "msvc":
            compile_flags, link_flags = ["/openmp"], []
        elif sys.platform == "darwin":
            compile_flags, link_flags = ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
        else:
            compile_flags, link_flags = ["-fopenmp"], ["-fopenmp"]
        if wanted != "0" and self.builds(OPENMP_PROGRAM, compile_flags, link_flags):
            ext.extra_compile_args += compile_flags
            ext.extra_link_args += link_flags
        elif wanted == "1":
            sys.exit(
                "ORDINAL_NATIVE_OPENMP=1, but this compiler cannot build with OpenMP. Install its "
                "runtime (libomp for clang), or unset the variable for a one-thread build."
            )

    def add_vector_kernels(self, ext: Extension, source: str, prefix: str) -> None:
        """Compile its one vector source for each instruction set of the target."""
        clang = self.find_clang() if self.is_windows and self.is_x86 else None
        if self.is_windows and clang is None:
            if os.environ.get("ORDINAL_NATIVE_VECTORS") == "1":
                sys.exit(
                    "ORDINAL_NATIVE_VECTORS=1, but on Windows the vector kernels need x86-64 and "
                    "clang. Install LLVM, or unset the variable for a much slower build."
                )
            return
        names = list(INSTRUCTION_SETS) if self.is_x86 else ["baseline"]
        flags = [*OPTIMISE, *KERNEL_FLAGS, *(f"-I{folder}" for folder in FOLDERS)]
        if source.endswith("kernels.cpp") and not clang and self.targets("!defined(__clang__)"):
            flags += SCHEDULING

        def compile_for(name: str) -> list[str]:
            folder = Path(self.build_temp, name)
            own_flags = [f"-DKERNEL={prefix}{name}", *flags, *INSTRUCTION_SETS[name]]
            if clang is None:
                return self.compiler.compile([source], str(folder), extra_postargs=own_flags)
            folder.mkdir(parents=True, exist_ok=True)
            output = str(folder / f"{Path(source).stem}.obj")
            subprocess.run(
                [clang, *FOR_WINDOWS, *own_flags, "-c", source, "-o", output], check=True
            )
            return [output]

        with ThreadPoolExecutor() as pool:
            ext.extra_objects += [path for paths in pool.map(compile_for, names) for path in paths]
        ext.define_macros += [(f"HAVE_{name.upper()}", "1") for name in names]
        ext.define_macros.append(("KERNEL_PREFIX", prefix))

    def build_extension(self, ext: Extension) -> None:
        """Build with what this compiler offers."""
        self.force = True  # the environment may have changed the flags
        self.add_openmp(ext)
        if self.compiler.compiler_type != "msvc":
            ext.extra_compile_args += [*OPTIMISE, "-fno-trapping-math"]
            ext.extra_link_args += SANITIZERS
            ext.libraries.append("m")
        if vector := VECTOR_SOURCES.get(ext.name.rpartition(".")[2]):
            self.add_vector_kernels(ext, *vector)
        super().build_extension(ext)


extensions = [
    Extension(
        f"ordinal_native._native.{source.stem}",
        [source.as_posix()],
        include_dirs=FOLDERS,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if ABI3 else [],
        py_limited_api=ABI3,
    )
    for source in EXTENSIONS
]
setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=FOLDERS,
        force=True,
        compiler_directives={
            "language_level": 3,
            "boundscheck": DEBUG,
            "initializedcheck": DEBUG,
            "show_performance_hints": not DEBUG,  # they would advise against those checks
            "wraparound": False,
            "cdivision": True,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if ABI3 else {},
)
