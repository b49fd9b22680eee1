/* Reads a recording, and trusts nothing in it. Functions log their failures. */
#pragma once

#include <errno.h>

#include "model/facts.h"

struct recording_options {
    bool salvage; /* read up to the first damage instead of refusing the file */
};

/* From the chunk headers alone. */
struct recording_index {
    uint32_t format;
    uint64_t file_bytes;
    uint64_t whole_bytes; /* up to the end of the last whole chunk */
    uint64_t chunks;
    uint64_t events;
    uint64_t first_ns; /* on the local clock; both 0 without timed events */
    uint64_t last_ns;
    bool finished; /* it has its end mark */
};

/* A sink returns this to end a replay early, without a message. */
#define RECORDING_STOP (-ECANCELED)

struct recording;

/* "-" is stdin. Fails unless there is at least one whole chunk; warns if the file is cut short. */
int recording_open(const char *path, const struct recording_options *options,
                   struct recording **recording);
/* The descriptor stays the caller's. */
int recording_open_fd(int fd, const char *name, const struct recording_options *options,
                      struct recording **recording);
void recording_close(struct recording *recording);

const char *recording_name(const struct recording *recording);
const struct recording_index *recording_index(const struct recording *recording);
/* Sends every event, and then a note if some could not be read. It can be called again. */
int recording_replay(struct recording *recording, const struct feed *feed);
/* By the time index, passes over the chunks whose local events all ended before `from_ns`. */
int recording_replay_from(struct recording *recording, uint64_t from_ns, const struct feed *feed);
