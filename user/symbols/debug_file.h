/* Finds separate debug files on this host. It never asks a debuginfod server. */
#pragma once

#include <stddef.h>

#define DEBUG_DIRECTORY_VARIABLE "WHYLAT_DEBUG_DIR"

struct debug_search {
    int root;         /* of the process that mapped the object, or AT_FDCWD */
    const char *path; /* of the object */
    const unsigned char *build_id;
    size_t build_id_length; /* 0 if it has none */
    const char *link;       /* from .gnu_debuglink; may be NULL */
    unsigned link_checksum;
};

/* A descriptor of a file with the same build id, or else the link's checksum; or -1. */
int debug_file_open(const struct debug_search *search);
