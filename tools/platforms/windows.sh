# Build a Windows wheel, and test it in a Windows Python under Wine. Part of tools/check_build.sh.
# CONTRIBUTING.md says how this differs from a build with MSVC.
debian_packages wine wine64 clang g++-mingw-w64-x86-64
here=$repo/tools/platforms kept=$repo/build/windows mingw=x86_64-w64-mingw32
prefix=$kept/python

# Microsoft's own C, C++ and OpenMP libraries come with this Python, and take the place of Wine's.
# With a mixture of the two, LightGBM's exceptions become access violations.
export WINEDLLOVERRIDES="ucrtbase,msvcp140,vcruntime140,vcruntime140_1,vcomp140=n,b;mscoree,mshtml="
export WINEPREFIX=$kept/wine WINEDEBUG=-all
export LC_ALL=C.UTF-8 # for paths that are not ASCII
windows_python() { wine "$prefix/python.exe" "$@" </dev/null 2>&1 | cat; }

if [[ ! -f $prefix/bcryptprimitives.dll ]]; then
    micromamba create -q -y -r "$kept/mamba" -p "$prefix" --platform win-64 -c conda-forge \
        python=3.11
    rm -rf "${prefix:?}/lib" # pip in Linux's layout, which Windows could not tell from Lib
    wine winecfg -v win10 </dev/null >/dev/null 2>&1
    $mingw-gcc -shared "$here/bcryptprimitives.c" -o "$prefix/bcryptprimitives.dll"
fi
# pip goes by this machine's markers, so the last two, which only Windows needs, are named here.
foreign_requirements "$prefix/Lib/site-packages" --platform win_amd64 pip colorama tzdata

# import_library DLL SYMBOL...
import_library() {
    printf '%s\n' EXPORTS "${@:2}" >"$1.def"
    $mingw-dlltool -d "$1.def" -D "$1.dll" -l "$1.a"
}
# MinGW has its own mathematics, on the x87 unit. An MSVC build has these.
import_library ucrtbase atan2 ceil erfc exp expm1 floor fma log log1p pow rint sqrt
import_library vcomp140 _vcomp_{barrier,fork,set_num_threads} omp_get_{max_threads,num_procs,thread_num}
import_library ntdll __chkstk
$mingw-gcc -O2 -Wall -Werror -c "$here/windows_support.c"
printf '#!/bin/sh\nexec %s -shared -static-libgcc "$@" %s\n' $mingw-gcc \
    "$(echo "$scratch"/{windows_support.o,ucrtbase.a,vcomp140.a,ntdll.a} "$prefix/libs/python3.lib")" >link
chmod +x link

flags="-I$prefix/include -DMS_WIN64 -mxsave -Wall -Werror"
CC=$mingw-gcc CFLAGS=$flags LDSHARED=$scratch/link \
    _PYTHON_HOST_PLATFORM=win-amd64 \
    ORDINAL_NATIVE_OPENMP=1 ORDINAL_NATIVE_VECTORS=1 build_wheel wheels
# setuptools names the extensions as this machine would.
python -m wheel unpack wheels/*.whl
for library in ordinal_native-*/ordinal_native/_native/*.abi3.so; do mv "$library" "${library%.abi3.so}.pyd"; done
python -m wheel pack -d wheels ordinal_native-*/
windows_python -m pip install -q --no-index --no-deps --force-reinstall wheels/*-abi3-win_amd64.whl

site=$prefix/Lib/site-packages
for library in "$site"/ordinal_native/_native/*kernels.pyd "$site"/lightgbm/bin/lib_lightgbm.dll; do
    runtimes=$($mingw-objdump -p "$library" | grep -io 'DLL Name: .*omp.*')
    [[ ${runtimes,,} == "dll name: vcomp140.dll" ]] || { echo "$library: not LightGBM's OpenMP" && false; }
done
levels=$(python -c 'import ordinal_native as on; print(on.build_info()["simd_available"])')
windows_python -c "
import ordinal_native as on
print(info := on.build_info())
assert info['openmp'] and info['simd_available'] == $levels"
exchanges_models windows_python
OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 \
    windows_python -m pytest -q -rfEs -n 2 --dist loadfile -p no:cacheprovider "${tests[@]/#/$repo/}"
