/* Brings the events of a format 1 recording up to date. Its two sides are participants 0 and 1. */
#pragma once

#include "model/facts.h"

/* `onward` must outlive the feed. */
struct feed format_1_feed(const struct feed *onward);
