/* `whylat watch`, until its time is up or a signal comes. Functions log their failures. */
#pragma once

#include "commands/watch/watch_stream.h"

/* `command_status` is the exit status of a command that it ran, or 0. */
int watch_run(const struct watch_options *options, int *command_status);

/* The two things that it can watch. This host's measurement is opened before the stream is. */
struct measurement_options watch_host_options(const struct watch_options *options,
                                              const struct feed *feed, struct failure *failure);
int watch_host(struct watch_stream *stream, struct measurement *measurement,
               struct failure *failure);
int watch_probe(struct watch_stream *stream);
