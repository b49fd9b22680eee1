/* A stream may come from a damaged file or a hostile peer. */
#pragma once

#include <stddef.h>

#include "model/event.h"

#define MAX_SERIES 4096

/* Whether the event is safe to use, after `series_count` series have been opened. */
bool event_is_sound(const struct event *event, size_t series_count);
