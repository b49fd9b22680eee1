/*
 * Who scrapes the metrics, and up to when all of them have. Prometheus sees a rise only between
 * two samples, so a new series must read 0 until every scraper has had it once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* Scrape intervals go up to two minutes. Nobody is waited for longer than this. */
#define SCRAPERS_PATIENCE_NS (130 * NS_PER_SECOND)
#define SCRAPERS_MAX 64

struct scrape {
    uint64_t scraper; /* any number but 0 that tells one from another */
    uint64_t time_ns;
    bool is_periodic; /* it says that it will come again, as Prometheus does */
};

struct scraper {
    uint64_t id;
    uint64_t last_ns;
    uint64_t interval_ns; /* the longest so far; 0 before the second scrape */
    bool is_periodic;
};

/* Zeroed at the start. */
struct scrapers {
    struct scraper list[SCRAPERS_MAX];
    uint64_t last_ns;
    uint64_t crowded_ns; /* when one last found no place in the list */
    /* Every scraper has scraped at this time or later. It never goes back. */
    uint64_t all_seen_ns;
};

/* Call it before answering. `all_seen_ns` does not count this scrape yet. */
void scrapers_add(struct scrapers *scrapers, const struct scrape *scrape);
