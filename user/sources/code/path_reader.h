/* Unwinds the tracer's samples of code, and names their frames. */
#pragma once

#include "sources/code/code_naming.h"
#include "sources/spans/tracer_samples.h"

struct path_reader;

/* The frames' text lasts as long as the reader and `names`. NULL when out of memory. */
struct path_reader *path_reader_new(struct tracer *tracer, struct names *names);
void path_reader_free(struct path_reader *reader);

/* Reads the mappings of the sample's process now, so that it has names after its end. */
void path_reader_meet(struct path_reader *reader, const struct code_sample *sample);
size_t path_reader_process_count(const struct path_reader *reader);
/* Fills in the frames, and not the times. */
void path_reader_read(struct path_reader *reader, const struct code_sample *sample,
                      struct call_path *path);
