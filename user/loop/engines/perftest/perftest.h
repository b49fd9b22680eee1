#pragma once

#include "loop/engine.h"

/* The verbs engine's operations when the peer is one of perftest's programs. */
extern const struct engine_ops perftest_ops;
