# Build a wheel for Linux on aarch64, and test it under qemu. Part of tools/check_build.sh.
debian_packages qemu-user g++-aarch64-linux-gnu
kept=$repo/build/arm target=aarch64-linux-gnu
root=$kept/root

if [[ ! -f $root/usr/bin/python3.11 ]]; then # Debian 12's Python, unpacked and not installed
    mkdir -p "$kept"/{lists,archives}/partial "$root"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$kept/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$kept")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends \
        python3.11 libpython3.11-dev libgomp1 libstdc++6
    for package in "$kept"/archives/*.deb; do dpkg -x "$package" "$root"; done
fi
foreign_requirements "$kept/site" --platform=manylinux{2014,_2_{24,26,27,28,31,34}}_aarch64

flags="-I$root/usr/include/python3.11 -idirafter $root/usr/include -Wall -Werror"
CC=$target-gcc CXX=$target-g++ CFLAGS=$flags CXXFLAGS=$flags \
    LDSHARED="$target-gcc -shared" LDCXXSHARED="$target-g++ -shared" \
    _PYTHON_HOST_PLATFORM=linux-aarch64 ORDINAL_NATIVE_OPENMP=1 build_wheel wheels
rm -rf "$kept/package"
python -m zipfile -e wheels/*-abi3-linux_aarch64.whl "$kept/package"

# Python takes this script for its own executable, so its child processes are emulated too.
cat >"$kept/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME=$root/usr PYTHONPATH=\${PYTHONPATH:+\$PYTHONPATH:}$kept/package:$kept/site
exec qemu-aarch64 -cpu neoverse-n1 -L $root -0 $kept/python $root/usr/bin/python3.11 "\$@"
SCRIPT
chmod +x "$kept/python"

"$kept/python" -c "
import platform, ordinal_native as on
print(platform.machine(), info := on.build_info())
assert platform.machine() == 'aarch64' and info['openmp'] and info['simd'] == 'baseline'"
exchanges_models "$kept/python"
# Emulation is slow, so by default only what runs on the vector kernels is tested.
[[ -n ${TESTS:-} ]] || tests=(
    tests/loss/test_{loss,log_scale,ranges,stability,table}.py
    tests/inference/test_{distributions,native_predictor,tree_explainer}.py
    tests/training/test_boosting.py tests/saving/test_releases.py
    tests/frontends/test_{decisions,regressor}.py
)
OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 run_tests "$kept/python"
