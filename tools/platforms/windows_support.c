/* What MinGW's objects need in order to stand in for MSVC's. No release has this file. */
#include <windows.h>

int _fltused; /* every object for MSVC that uses floating point refers to this */

/* gcc's calls for an OpenMP loop, passed on to Microsoft's runtime, which LightGBM uses. */
void _vcomp_fork(BOOL in_parallel, int argument_count, void *function, ...);
void _vcomp_set_num_threads(int count);
void _vcomp_barrier(void);

typedef long long Index;

typedef struct {
    void (*body)(void *);
    void *data;
    volatile LONG64 taken; /* chunks of the one loop that a region has */
} Region;

typedef struct {
    Region *region;
    Index start, end, chunk;
} Worker;

static DWORD worker_slot;

__attribute__((constructor)) static void reserve_slot(void) { worker_slot = TlsAlloc(); }

static void run_worker(Region *region) {
    Worker worker = {region, 0, 0, 0};
    TlsSetValue(worker_slot, &worker);
    region->body(region->data);
}

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
    Region region = {body, data, 0};
    _vcomp_set_num_threads(threads);
    _vcomp_fork(TRUE, 1, run_worker, &region);
}

void GOMP_barrier(void) { _vcomp_barrier(); }
void GOMP_loop_end(void) { _vcomp_barrier(); }
void GOMP_loop_end_nowait(void) {}

/* gcc uses these for a counter that is wider than long. Cython's loops go up by 1. */
_Bool GOMP_loop_ull_nonmonotonic_dynamic_next(Index *first, Index *stop) {
    Worker *worker = TlsGetValue(worker_slot);
    *first = worker->start + (InterlockedIncrement64(&worker->region->taken) - 1) * worker->chunk;
    *stop = min(*first + worker->chunk, worker->end);
    return *first < worker->end;
}

_Bool GOMP_loop_ull_nonmonotonic_dynamic_start(_Bool up, Index start, Index end, Index step,
                                               Index chunk, Index *first, Index *stop) {
    Worker *worker = TlsGetValue(worker_slot);
    *worker = (Worker){worker->region, start, end, chunk};
    return GOMP_loop_ull_nonmonotonic_dynamic_next(first, stop);
}
