/*
 * Meeting through mpirun or srun. PMIx is loaded only when it is needed, and by its standard's
 * ABI, so that one build suits every site. These log their failures.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct launcher {
    uint32_t rank;
    uint32_t size;
};

bool launcher_is_present(void);
int launcher_open(struct launcher *launcher);
/* Once for each rank. */
int launcher_publish(const char *text);
/* Waits until that rank has published, or gives up at `end_ns`. Logs nothing. */
int launcher_look_up(uint32_t rank, uint64_t end_ns, char *text, size_t size);
/* Returns once every rank has called it. */
void launcher_close(void);
