/* Host lists as Slurm writes them: "node[01-16,20],login:18600". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/failure.h"
#include "base/vector.h"

#define HOST_LIST_MOST 16384
#define HOST_NAME_BYTES 256

struct listed_host {
    char name[HOST_NAME_BYTES];
    uint16_t port;  /* 0 if none was given */
    bool is_absent; /* it never told the launcher its address */
};

NAMED_VECTOR(host_list, struct listed_host);

/* Adds to the list. Commas and white space separate; an IPv6 address goes in brackets. */
int host_list_parse(struct host_list *list, const char *text, struct failure *failure);
