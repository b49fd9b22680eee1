/* The folder of flight recordings, within its quota. Other files in it are left alone. */
#pragma once

#include <limits.h>

#include "store/flight_buffer.h"

struct flight_folder {
    char path[PATH_MAX];
    uint64_t quota_bytes;
};

/* Makes the folder if need be. These log their failures. */
int flight_folder_open(struct flight_folder *folder, const char *path, uint64_t quota_bytes);
/* Removes the oldest recordings to make room. A file appears whole, or not at all. */
int flight_folder_save(const struct flight_folder *folder, const struct flight_clip *clip,
                       char *saved_path, size_t size);
