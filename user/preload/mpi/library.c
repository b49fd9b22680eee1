#include "preload/mpi/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define STATUS_NO_SYMBOL 127

struct library library;

/* An interpreter loads MPI out of sight of the global search. */
static void *scope = RTLD_NEXT;

void *library_next(const char *name, const void *caller)
{
    void *found = dlsym(RTLD_NEXT, name) ?: dlsym(scope, name);
    Dl_info place;

    if (!found && dladdr(caller, &place)) {
        void *object = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);

        found = object ? dlsym(object, name) : NULL;
        scope = found ? object : scope;
    }
    if (found)
        return found;
    /* Without this library, the dynamic linker would have ended the program in the same way. */
    fprintf(stderr, "whylat: the program calls %s, which no library defines\n", name);
    _exit(STATUS_NO_SYMBOL);
}

/* A program may hold the only valid copy of a library's variable. */
static word variable(const char *name)
{
    return (word)(dlsym(RTLD_DEFAULT, name) ?: dlsym(scope, name));
}

bool library_open(void)
{
    if (variable("ompi_mpi_comm_world"))
        library = (struct library){"Open MPI",
                                   sizeof(word),
                                   .status_bytes = 24,
                                   .world = variable("ompi_mpi_comm_world"),
                                   .byte = variable("ompi_mpi_byte"),
                                   .any_source = -1};
    else if (variable("MPIR_Dup_fn"))
        library = (struct library){
            "MPICH",        sizeof(int),         .status_bytes = 20, .source_offset = 8,
            .no_status = 1, .world = 0x44000000, .byte = 0x4c00010d, .any_source = -2};
    bool is_whole = library.name;

#define FIND(name) is_whole &= (library.name = dlsym(scope, "PMPI_" #name)) != NULL;
    LIBRARY_FUNCTIONS(FIND)
    return is_whole;
}
