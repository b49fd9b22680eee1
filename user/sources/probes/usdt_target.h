/* Turns --usdt [OBJECT:]PROVIDER:BEGIN,END into sites. */
#pragma once

#include "sources/probes/probe_request.h"
#include "sources/probes/target_file.h"

struct usdt_names {
    char object[PATH_MAX]; /* "" if none was given */
    char provider[128];
    char begin[128];
    char end[128];
};

/* Returns 0 or -EINVAL. */
int usdt_names_parse(const char *request, struct usdt_names *names);

/* For one of the requests. Logs its failures, and lists the probes that there are. */
int usdt_target_add(struct probe_sites *sites, const struct child_options *process,
                    const struct function_requests *requests, uint32_t number);
