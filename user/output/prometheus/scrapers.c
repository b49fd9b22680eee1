#include "output/prometheus/scrapers.h"

#include <stddef.h>

#include "base/macros.h"

/* One that has missed a whole turn is gone. A single request, as from curl, is not waited for. */
static bool is_expected(const struct scraper *scraper, uint64_t now_ns)
{
    uint64_t patience_ns = scraper->interval_ns   ? 2 * scraper->interval_ns + NS_PER_SECOND
                           : scraper->is_periodic ? SCRAPERS_PATIENCE_NS
                                                  : 0;

    return scraper->id && now_ns - scraper->last_ns < MIN(patience_ns, SCRAPERS_PATIENCE_NS);
}

/* Its own place, or else the longest unused of those that nobody needs. NULL if there is none. */
static struct scraper *find_place(struct scrapers *scrapers, const struct scrape *scrape)
{
    struct scraper *place = NULL;

    for (struct scraper *next = scrapers->list; next < scrapers->list + SCRAPERS_MAX; next++) {
        if (next->id == scrape->scraper)
            return next;
        if (!is_expected(next, scrape->time_ns) && (!place || next->last_ns < place->last_ns))
            place = next;
    }
    return place;
}

void scrapers_add(struct scrapers *scrapers, const struct scrape *scrape)
{
    uint64_t now_ns = scrape->time_ns;
    uint64_t earliest_ns = SATURATING_SUB(now_ns, SCRAPERS_PATIENCE_NS);
    struct scraper *place = find_place(scrapers, scrape);
    bool is_known = place && place->id == scrape->scraper && place->last_ns > earliest_ns;
    uint64_t seen_ns = is_known ? place->last_ns : scrape->is_periodic ? earliest_ns : now_ns;

    if (!place)
        scrapers->crowded_ns = now_ns;
    if (scrapers->crowded_ns > earliest_ns)
        seen_ns = earliest_ns;
    for (int i = 0; i < SCRAPERS_MAX; i++)
        if (is_expected(&scrapers->list[i], now_ns))
            seen_ns = MIN(seen_ns, scrapers->list[i].last_ns);
    scrapers->all_seen_ns = MAX(scrapers->all_seen_ns, seen_ns);
    scrapers->last_ns = now_ns;
    if (!place)
        return;
    uint64_t interval_ns = is_known ? MAX(place->interval_ns, now_ns - place->last_ns) : 0;

    *place = (struct scraper){scrape->scraper, now_ns, interval_ns, scrape->is_periodic};
}
