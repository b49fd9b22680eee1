#pragma once

#include <stdint.h>

/*
 * Opens a path that another process may control, below the folder `root` (or AT_FDCWD). Anything
 * but a regular file is refused unopened, since a FIFO would hang and a device could act. So is a
 * file with another inode than `inode`, unless that is 0. Returns a descriptor or a negative errno.
 */
int regular_file_open(int root, const char *path, uint64_t inode);
