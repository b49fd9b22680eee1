/* Finds the file behind the name of a program or a library. Nothing is logged. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "model/mapping.h"

/* As execvp would. Returns 0 or -ENOENT. */
int object_path_of_command(const char *command, char path[PATH_MAX]);
/* "libc" or "libc.so.6", in LD_LIBRARY_PATH and the system's folders. Returns 0 or -ENOENT. */
int object_path_of_library(const char *name, char path[PATH_MAX]);
/* The file behind one mapping of a running process. Returns 0 or -EPERM. */
int object_path_of_mapping(pid_t pid, const struct file_mapping *mapping, char path[PATH_MAX]);
/*
 * The file that a running process has mapped under a path or a short name, even if that lies in
 * another mount namespace or has been replaced on disk. Returns 0 or a negative errno.
 */
int object_path_in_process(pid_t pid, const char *name, char path[PATH_MAX]);
