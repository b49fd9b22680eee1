/*
 * The symbols that stand in for MPI's. Every argument is an integer or a pointer, so one signature
 * with the most of them can pass any call on. Fortran bindings call PMPI_, so those are wrapped
 * too.
 */
#include "preload/mpi/calls.h"

#define EXPORTED __attribute__((visibility("default")))
#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

/* Where a Fortran program made its call. The C function sees only the binding. */
static __thread const void *fortran_caller;

static inline void *next_of(void **cached, const char *name, const void *caller)
{
    void *next = __atomic_load_n(cached, __ATOMIC_RELAXED);

    if (!next)
        __atomic_store_n(cached, next = library_next(name, caller), __ATOMIC_RELAXED);
    return next;
}

#define C_WRAPPER(symbol, id)                                                                      \
    EXPORTED int symbol(PARAMETERS)                                                                \
    {                                                                                              \
        static void *cached;                                                                       \
        const void *caller = __builtin_return_address(0);                                          \
        struct call call = {                                                                       \
            id, next_of(&cached, #symbol, caller), fortran_caller ?: caller, {ARGUMENTS}};         \
        return call_make(&call);                                                                   \
    }

#define FORTRAN_WRAPPER(symbol)                                                                    \
    EXPORTED void symbol(PARAMETERS, word error)                                                   \
    {                                                                                              \
        static void *cached;                                                                       \
        const void *outer = fortran_caller;                                                        \
        const void *caller = __builtin_return_address(0);                                          \
        void (*next)(PARAMETERS, word error) = next_of(&cached, #symbol, caller);                  \
        fortran_caller = outer ?: caller;                                                          \
        next(ARGUMENTS, error);                                                                    \
        fortran_caller = outer;                                                                    \
    }

#define WRAPPERS(name, fortran_name, ...)                                                          \
    C_WRAPPER(MPI_##name, MPI_CALL_##name)                                                         \
    C_WRAPPER(PMPI_##name, MPI_CALL_##name)                                                        \
    FORTRAN_WRAPPER(mpi_##fortran_name##_)                                                         \
    FORTRAN_WRAPPER(mpi_##fortran_name##_f08_)                                                     \
    FORTRAN_WRAPPER(mpi_##fortran_name##_f08ts_)

MPI_CALLS(WRAPPERS)
