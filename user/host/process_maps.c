#include "host/process_maps.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "host/live_thread.h"

/* "55d0-55d1 r-xp 00002000 fe:01 1234    /usr/bin/cat" */
static bool parse_line(char *line, struct file_mapping *mapping)
{
    char *rest = NULL;

    line[strcspn(line, "\n")] = '\0';
    mapping->start = strtoull(line, &rest, 16);
    if (*rest != '-')
        return false;
    mapping->end = strtoull(rest + 1, &rest, 16);
    if (strlen(rest) < sizeof(" rwxp"))
        return false;
    mapping->executable = rest[3] == 'x';
    mapping->offset = strtoull(rest + 5, &rest, 16);
    unsigned major = (unsigned)strtoul(rest, &rest, 16);
    if (*rest != ':')
        return false;
    mapping->device = makedev(major, (unsigned)strtoul(rest + 1, &rest, 16));
    mapping->inode = strtoull(rest, &rest, 10);
    mapping->path = rest + strspn(rest, " ");
    return true;
}

int process_maps_each(uint32_t pid, int (*visit)(void *context, const struct file_mapping *mapping),
                      void *context)
{
    char path[64];
    char *line = NULL;
    size_t size = 0;
    int error = 0;

    snprintf(path, sizeof(path), "/proc/%d/maps", live_thread_of((pid_t)pid));
    FILE *maps = fopen(path, "re");
    if (!maps)
        return -errno;
    while (!error && getline(&line, &size, maps) > 0) {
        struct file_mapping mapping;

        if (parse_line(line, &mapping))
            error = visit(context, &mapping);
    }
    free(line);
    fclose(maps);
    return error;
}
