/* Serves /metrics from a thread of its own, so that no scraper can hold up the collector. */
#pragma once

#include "output/prometheus/metrics.h"

struct metrics_server;

/* A NULL address is all of them. Logs its failures, and the URL. */
int metrics_server_start(const char *address, uint16_t port, struct metrics *metrics,
                         struct metrics_server **started);
/* Accepts NULL. */
void metrics_server_stop(struct metrics_server *server);
