/* The words for a comparison, which all its formats share. */
#pragma once

#include "base/format.h"
#include "model/comparison.h"

struct formatted comparison_value(double value, enum compared_unit unit);
/* "+37%", "x 12", "new", "gone" */
struct formatted comparison_change(const struct compared_row *row);
/* "better", "worse", "noise"; "unsure" for a large change of the lost time that may be chance. */
const char *comparison_verdict(const struct compared_row *row);

struct headline {
    char text[1024]; /* not yet PRINTABLE */
};

/* The answer in one line: the cause that changed most, the lost time, and the figures. */
struct headline comparison_headline(const struct comparison *comparison);
