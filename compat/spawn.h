/* What <spawn.h> gained after glibc 2.28. */
#pragma once

#include_next <spawn.h>

#if !__GLIBC_PREREQ(2, 34)
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

/* It covers the descriptors that are open now. One that is closed before the spawn does no harm. */
static inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions,
                                                           int first)
{
    DIR *open_files = opendir("/proc/self/fd");
    int error = 0;

    if (!open_files)
        return errno;
    for (struct dirent *entry; !error && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (entry->d_name[0] != '.' && fd >= first)
            error = posix_spawn_file_actions_addclose(actions, fd);
    }
    closedir(open_files);
    return error;
}
#endif
