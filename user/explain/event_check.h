/* A stream may come from a damaged file or a hostile peer. */
#pragma once

#include <stddef.h>

#include "model/event.h"

/* Whether the analysis can take this event without overflow or an index out of range. */
bool event_is_sound(const struct event *event, size_t series_count);
