#pragma once

#include "model/mapping.h"

/* Visits each line of /proc/PID/maps, until `visit` returns an error. Logs nothing. */
int process_maps_each(uint32_t pid, int (*visit)(void *context, const struct file_mapping *mapping),
                      void *context);
