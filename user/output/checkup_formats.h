/* The report of `doctor` in each format. */
#pragma once

#include <stdio.h>

#include "model/checkup.h"

/* Without `all`, what is fine is only named. */
void checkup_text_write(FILE *out, const struct checkup *checkup, bool all);
void self_test_text_write(FILE *out, const struct checkup *checkup);
/* Returns 0 or a negative errno. */
int checkup_json_write(FILE *out, const struct checkup *checkup);
