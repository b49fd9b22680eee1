/* A thread that compresses and writes blocks, so that whoever makes them never meets the disk. */
#pragma once

#include "store/event_codec.h"
#include "store/output_file.h"

struct write_behind;

int write_behind_start(struct output_file *file, struct write_behind **behind);
/* Copies the block. Returns 0, -ENOMEM, or the error that stopped the writing. */
int write_behind_add(struct write_behind *behind, const struct event_block *block);
size_t write_behind_backlog(const struct write_behind *behind);
/* Writes what is queued, and the end mark if `whole`. Frees; returns an error already logged. */
int write_behind_stop(struct write_behind *behind, bool whole);
