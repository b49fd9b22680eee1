/* Ranks hosts from their reports. Those with one name are one host. These return 0 or -ENOMEM. */
#pragma once

#include "model/ranking.h"

struct ranking_source {
    const char *file;
    bool cut_short;
};

int ranking_start(struct ranking *ranking);
/* It keeps nothing of the report's. */
int ranking_add(struct ranking *ranking, const struct report *report,
                const struct ranking_source *source);
int ranking_add_unread(struct ranking *ranking, const char *file);
int ranking_finish(struct ranking *ranking);
void ranking_free(struct ranking *ranking);
