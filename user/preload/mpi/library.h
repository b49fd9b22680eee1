/*
 * The program's MPI library. Open MPI and MPICH agree on every signature, but not on the size of a
 * handle or the value of a constant, so one build serves both by passing plain words.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_ARGUMENTS 12
#define MOST_STATUS_BYTES 24
#define ANY_TAG (-1)

typedef uintptr_t word;
typedef int mpi_function(word, word, word, word, word, word, word, word, word, word, word, word);

// clang-format off
#define LIBRARY_FUNCTIONS(X) \
    X(Comm_rank) X(Comm_size) X(Comm_group) X(Comm_remote_group) X(Comm_test_inter) X(Comm_idup) \
    X(Comm_free) X(Group_size) X(Group_translate_ranks) X(Group_free) X(Query_thread) X(Ibarrier) \
    X(Ibcast) X(Igather) X(Send) X(Recv) X(Test)
// clang-format on
#define LIBRARY_FIELD(name) mpi_function *name;

struct library {
    const char *name;
    size_t handle_bytes;
    size_t status_bytes;
    size_t source_offset; /* in a status */
    word no_status;
    word world;
    word byte;
    int any_source;
    LIBRARY_FUNCTIONS(LIBRARY_FIELD)
};

extern struct library library;

/* The definition that `caller` would have reached without this library. Never NULL. */
void *library_next(const char *name, const void *caller);
/* After MPI_Init. False for an MPI of any other family. */
bool library_open(void);

static inline int invoke(mpi_function *function, const word a[MOST_ARGUMENTS])
{
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

#define LIBRARY_CALL(name, ...) invoke(library.name, (const word[MOST_ARGUMENTS]){__VA_ARGS__})

/* The upper half of a register that holds an int is undefined. */
static inline word handle_of(word argument)
{
    return library.handle_bytes == sizeof(word) ? argument : (uint32_t)argument;
}

static inline word handle_at(word array, size_t index)
{
    return library.handle_bytes == sizeof(word) ? ((const word *)array)[index]
                                                : ((const uint32_t *)array)[index];
}
