/* What a sleep waited for: its place in the kernel, its file, and the timer, disk or peer. */
#pragma once

#include "sources/spans/sleep_places.h"
#include "sources/spans/span_decoder.h"

/* `decoded` holds the plain span of the sleep. */
void sleep_decode(struct span_decoder *decoder, const struct record *record, size_t size,
                  struct decoded *decoded);
