/*
 * A static library that stands for one of the host's shared ones, and loads it at the first call.
 * scripts/dist-sysroot defines LIBRARY, and lists FUNCTION(name, "version") in functions.inc.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* All of these functions take and return integers and pointers, which travel as whole words. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h
typedef long function(WORDS);

#define FUNCTION(name, version) static function *real_##name;
#include "functions.inc"
#undef FUNCTION

static void *library;

/* All at once, so that no timed call pays for a look-up. */
static void load(void)
{
    library = dlopen(LIBRARY, RTLD_NOW);
    if (!library) {
        fprintf(stderr, "whylat: this needs the host's " LIBRARY ": %s\n", dlerror());
        _exit(1);
    }
#define FUNCTION(name, version) real_##name = (function *)dlvsym(library, #name, version);
#include "functions.inc"
#undef FUNCTION
}

static void load_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
}

static long call_missing(const char *name)
{
    /* Before rdma-core 36, no device could promise the order. */
    if (strcmp(name, "ibv_query_qp_data_in_order") == 0)
        return 0;
    fprintf(stderr, "whylat: the host's " LIBRARY " is too old to have %s; update it\n", name);
    _exit(1);
}

#define FUNCTION(name, version)                                                                    \
    long name(WORDS)                                                                               \
    {                                                                                              \
        load_once();                                                                               \
        return real_##name ? real_##name(a, b, c, d, e, f, g, h) : call_missing(#name);            \
    }
#include "functions.inc"
