/*
 * Writes a stream of events to a recording. The feeding thread only encodes; a second thread, which
 * follows it to the same CPUs, compresses and writes. A failed write is logged once and ends the
 * recording, not the measurement: the sink always returns 0.
 */
#pragma once

#include "model/event.h"
#include "store/output_file.h"

#define RECORDER_DEFAULT_BACKLOG 256 /* blocks: about 64 MiB */

struct recorder_options {
    /*
     * While the disk is this many blocks behind, spans and iterations are left out, and the
     * recording says so. 0 for the default.
     */
    size_t backlog;
};

struct recorder;

/* `file` comes from output_file_open, and the caller closes it after recorder_finish. */
int recorder_start(struct output_file *file, const struct recorder_options *options,
                   struct recorder **recorder);
struct sink recorder_sink(struct recorder *recorder);
/* For what must be on the disk even if the process is killed the next moment. */
void recorder_flush(struct recorder *recorder);
/* Writes the rest and frees the recorder. Fails, having logged why, unless the file is whole. */
int recorder_finish(struct recorder *recorder);
/* Frees the recorder. The recording reads as cut short, and replaces no file. */
void recorder_abandon(struct recorder *recorder);
