/* `whylat watch`, until its time is up or a signal comes. Functions log their failures. */
#pragma once

#include "commands/watch/watch_stream.h"

int watch_run(const struct watch_options *options);

/* Its two halves: the targets on this host, and the probe. */
struct watch_targets;
int watch_host(struct watch_stream *stream, struct watch_targets *targets);
int watch_probe(struct watch_stream *stream);
