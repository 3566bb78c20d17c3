#!/usr/bin/env bash
# Build the package one way, and use the result from outside the checkout. Linux only.
# Run it through make, which provides the tools; CONTRIBUTING.md lists the checks.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A copy of the tracked and new files, as a repository, with no earlier build in it.
copy_source() {
    rm -rf source && mkdir source
    git -C "$repo" ls-files -z --cached --others --exclude-standard |
        tar -C "$repo" --null --ignore-failed-read -T - -c | tar -C source -x
    git -C source init -q
    git -C source add -A
    git -C source -c user.name=check -c user.email=check@localhost commit -qm source
}

# quiet_build COMMAND...: fail, and show why, if it fails or if a compiler or Cython warns
quiet_build() {
    "$@" >build.log 2>&1 || { cat build.log && false; }
    if grep -B3 -A3 -E ': warning: |^ *(warning|performance hint): [^ ]+:[0-9]+' build.log; then
        echo "the build must be quiet" && false
    fi
}

# build_wheel FOLDER
build_wheel() {
    copy_source
    quiet_build python -m pip wheel -v --no-deps -w "$1" ./source
}

# clean_install PYTHON PIP_ARGUMENT...: into a new environment, ./env
clean_install() {
    "$1" -m venv --clear env
    env/bin/python -m pip install -q --no-compile "${@:2}"
}

# expect PYTHON_COMMAND... CONDITION: the package is the one built here, and `info` is as it should be
expect() {
    "${@:1:$#-1}" -c "
import ordinal_native as on
info = on.build_info()
print(info)
assert on.__file__.startswith('$scratch'), on.__file__
assert ${*: -1}"
}

trains() {
    expect env/bin/python 'info["simd"] != "scalar"'
    env/bin/python "$repo/examples/demo.py"
}

# For only some tests: make sanitize TESTS="tests/models tests/inference tests/loss/test_table.py"
read -ra tests <<<"${TESTS:-tests}"

run_tests() {
    "$@" -m pytest -q -p no:cacheprovider "${tests[@]/#/$repo/}"
}

# variant CONDITION [VARIABLE=VALUE...]: test a build, with the dependencies of make's environment
variant() {
    build_wheel wheels
    python -m pip install -q --no-deps --target site wheels/*.whl
    expect env PYTHONPATH="$scratch/site" "${@:2}" python "$1"
    run_tests env PYTHONPATH="$scratch/site" "${@:2}" python
}

# holds ARCHIVE FOLDER...: the wheel or sdist has every file of these folders of the source
holds() {
    rm -rf unpacked && mkdir unpacked
    case $1 in
    *.whl) python -m zipfile -e "$1" unpacked ;;
    *) tar -C unpacked --strip-components 1 -xf "$1" ;;
    esac
    git -C source ls-files "${@:2}" | (cd unpacked && xargs -d '\n' ls >/dev/null)
}

# debian_packages NAME...: install those that are missing, which needs root
debian_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# foreign_requirements FOLDER PIP_ARGUMENT...: what the tests need, as another platform's wheels
foreign_requirements() {
    python "$repo/tools/requirements.py" --installed test >requirements.txt
    cmp -s requirements.txt "$1/installed.txt" && return
    python -m pip install -q --no-compile --only-binary :all: --python-version 3.11 \
        --upgrade --target "$1" -r requirements.txt "${@:2}"
    cp requirements.txt "$1/installed.txt"
}

# exchanges_models PYTHON_COMMAND...: models saved on either platform predict the same on the other
exchanges_models() {
    python "$repo/tools/platforms/exchange.py" save from_here
    "$@" "$repo/tools/platforms/exchange.py" check from_here
    "$@" "$repo/tools/platforms/exchange.py" save from_there
    python "$repo/tools/platforms/exchange.py" check from_there
}

release_wheel() {
    echo "$repo"/dist/*-cp311-abi3-manylinux*.whl
}

case "${1:-}" in
installs)
    build_wheel wheels
    clean_install python wheels/*.whl
    trains
    clean_install python "git+file://$scratch/source"
    trains
    ;;
release-wheel)
    copy_source
    # The wheel is built from the sdist.
    ORDINAL_NATIVE_OPENMP=1 quiet_build python -m build --outdir wheels source
    holds wheels/*.tar.gz ordinal_native src tests
    holds wheels/*.whl ordinal_native
    rm -f "$repo"/dist/*.whl
    auditwheel repair --exclude libgomp.so.1 -w "$repo/dist" wheels/*.whl
    abi3audit --strict --summary "$(release_wheel)"
    clean_install python "$(release_wheel)"
    trains
    expect env/bin/python 'info["openmp"]'
    runtime() { ldd "$1" | awk '/libgomp/ { print $3 }'; }
    for extension in kernels {distribution,linear,shap,tree}_kernels; do # those that have threads
        ours=$(runtime env/lib/*/site-packages/ordinal_native/_native/$extension.*so)
        [[ -n $ours && $ours == "$(runtime env/lib/*/site-packages/lightgbm/lib/*.so)" ]] || { echo "$extension: not LightGBM's OpenMP" && false; }
    done
    ;;
pythons)
    for python in ${PYTHONS:-python3.11 python3.14}; do
        clean_install "$python" "$(release_wheel)[test]"
        expect env/bin/python 'info["openmp"]'
        env/bin/python --version
        run_tests env/bin/python
    done
    ;;
oldest)
    python "$repo/tools/requirements.py" --oldest | tee oldest.txt
    clean_install python -r oldest.txt "$(release_wheel)[test]"
    run_tests env/bin/python
    ;;
clang)
    # clang's libomp beside LightGBM's libgomp works on Linux, but their idle threads compete.
    export CC=clang CXX=clang++ LDSHARED="clang -shared" ORDINAL_NATIVE_OPENMP=1
    variant 'info["compiler"].startswith("clang") and info["openmp"]' KMP_BLOCKTIME=0
    ;;
no-openmp)
    export ORDINAL_NATIVE_OPENMP=0
    variant 'not info["openmp"] and info["threads"] == 1'
    ;;
sanitize)
    export ORDINAL_NATIVE_DEBUG=1
    # Python keeps memory until it exits, so the tests look for leaks themselves.
    variant 'all(b"__asan_report" in open(extension.__file__, "rb").read()
        for extension in (on._native.kernels, on._native.shap_kernels, on._native.tree_kernels))' \
        LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=4
    ;;
old-cpus)
    clean_install python "$(release_wheel)"
    exact='abs(on.OrdinalLoss([0]).nll([40], [0])[0] - 804.6084420137538) < 1e-10'
    # Enough rows to reach the vector kernel of the trees.
    exact+=' and len(set(on.LGBMOrdinalClassifier(n_estimators=3, n_jobs=1).fit(
        x := [[i] for i in range(99)], [i // 33 for i in range(99)]).predict_latent(x))) > 1'
    for pair in Haswell-noTSX,check=off:avx2 SandyBridge,check=off:baseline Nehalem:baseline; do
        expect qemu-x86_64 -cpu "${pair%:*}" env/bin/python \
            "info['simd_available'][-1] == info['simd'] == '${pair#*:}' and $exact"
    done
    ;;
windows | arm)
    # shellcheck source=/dev/null
    source "$repo/tools/platforms/$1.sh"
    ;;
*)
    echo "unknown check '${1:-}': see CONTRIBUTING.md" >&2
    exit 2
    ;;
esac
echo "$1: passed"
