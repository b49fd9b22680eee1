#include "sources/event_loop/go_threads.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "host/process_ids.h"
#include "symbols/code_file.h"

#define MAX_PROGRAMS 4096

static bool runs_go(struct map *programs, uint32_t tid)
{
    struct stat program;
    struct code_file file;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%u/exe", tid);
    if (stat(path, &program))
        return false;
    const uint64_t key[] = {program.st_dev, program.st_ino};

    if (!programs->key_size || programs->count >= MAX_PROGRAMS) {
        map_free(programs);
        *programs = MAP_OF(uint64_t[2], bool);
    }
    bool *known = map_find(programs, key);

    if (!known && (known = map_insert(programs, key))) {
        code_file_open(&file, path);
        *known = file.is_go;
        code_file_close(&file);
    }
    return known && *known;
}

static int find_second(void *context, UNUSED int folder, int number)
{
    int *tids = context;

    tids[tids[0] != 0] = number;
    return tids[1] ? -EEXIST : 0;
}

enum go_thread go_thread_of(struct map *programs, uint32_t pid, uint32_t tid)
{
    int first_two[2] = {0};
    char path[64];

    if (!runs_go(programs, tid))
        return GO_NOT;
    /* The run time starts it before any other, and the kernel lists threads by age. */
    snprintf(path, sizeof(path), "/proc/%u/task", pid);
    process_each_number(path, find_second, first_two);
    return (uint32_t)first_two[1] == tid ? GO_MONITOR : GO_WORKER;
}
