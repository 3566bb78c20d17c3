/* Stands in for Windows' pyconfig.h in `make windows`: 64-bit Windows' sizes, and the names that
   can clash with ours. */
#ifndef Py_CONFIG_H
#define Py_CONFIG_H

/* Stricter than the real one, which takes INT32 and the like from <basetsd.h> alone. */
#include <windows.h>

#define COMPILER "[gcc]"
#define PLATFORM "win32"
#define PREFIX ""
#define EXEC_PREFIX ""

#define MS_WINDOWS
#define MS_WIN32
#define MS_WIN64
#define NT_THREADS
#define Py_ENABLE_SHARED 1
#define HAVE_DECLSPEC_DLL
#define HAVE_ERRNO_H 1
#define HAVE_STDDEF_H 1
#define HAVE_SYS_TYPES_H 1
#define HAVE_WCHAR_H 1

#define SIZEOF_WCHAR_T 2
#define SIZEOF_INT 4
#define SIZEOF_LONG 4
#define SIZEOF_LONG_LONG 8
#define SIZEOF_SIZE_T 8
#define SIZEOF_VOID_P 8
#define ALIGNOF_LONG 4
#define ALIGNOF_SIZE_T 8
#define ALIGNOF_MAX_ALIGN_T 8

typedef long long Py_ssize_t;
#define PY_SSIZE_T_MAX LLONG_MAX
#define HAVE_PY_SSIZE_T 1

#endif
