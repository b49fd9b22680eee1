/* A ranking of hosts in each format. */
#pragma once

#include <stdio.h>

#include "model/ranking.h"

void ranking_text_write(FILE *out, const struct ranking *ranking, bool all_causes);
int ranking_json_write(FILE *out, const struct ranking *ranking);
/* One row for each cause of each host, and one for its unexplained time. */
int ranking_csv_write(FILE *out, const struct ranking *ranking);
