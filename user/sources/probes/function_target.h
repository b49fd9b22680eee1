/* Turns --function [OBJECT:]SYMBOL into sites: entries, exits, and callers where those are needed.
 */
#pragma once

#include "sources/probes/probe_request.h"
#include "sources/probes/target_file.h"

/* Where the symbol starts in a request: after the object's colon, or at its beginning. */
const char *function_target_symbol(const char *request);

/* For one of the requests. Logs its failures. */
int function_target_add(struct probe_sites *sites, const struct child_options *process,
                        const struct function_requests *requests, uint32_t number);
