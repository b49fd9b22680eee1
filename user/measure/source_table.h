/* Every source of iterations. */
#pragma once

#include "sources/source.h"

/* Ends with NULL. */
extern const struct source_ops *const source_table[];
