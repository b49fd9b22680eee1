/* Fills an array of maps. Each update waits for an RCU grace period, so they must share one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Puts the map fds[i] at indices[i]. Returns 0 or a negative errno. */
int map_array_fill(int array_fd, const uint32_t *indices, const int *fds, size_t count);
