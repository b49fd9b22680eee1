#include "sources/mpi/call_sites.h"

#include <inttypes.h>

#include "model/job_rows.h"
#include "mpi_calls.h"

#define MOST_SITES 16384
#define STEADY_CALLS 8

struct site_total {
    struct row row;
    uint64_t buckets[MPI_BUCKETS];
    bool has_calls;
};

int call_sites_open(struct call_sites *sites)
{
    *sites =
        (struct call_sites){symbolizer_new(false), .numbers = MAP_OF(struct call_site, uint32_t)};
    /* Site 0 is MPI_Init, as in each rank. */
    return sites->symbolizer
               ? vector_push(&sites->list, (struct call_site){.call = MPI_CALL_Init,
                                                              .awaited_call = MPI_CALL_Init})
               : -ENOMEM;
}

void call_sites_close(struct call_sites *sites)
{
    if (sites->symbolizer)
        symbolizer_free(sites->symbolizer);
    map_free(&sites->numbers);
    vector_free(&sites->list);
}

static struct call_site locate(struct call_sites *sites, pid_t pid, const struct mpi_site *shared)
{
    struct call_site site = {.call = shared->call % MPI_CALL_COUNT,
                             .awaited_call = shared->awaited_call % MPI_CALL_COUNT,
                             .size_class = (uint16_t)shared->size_class,
                             .is_timed = shared->is_timed != 0,
                             .member_count = shared->member_count};
    uint64_t address = shared->address - 1; /* inside the call */

    if (!symbolizer_locate(sites->symbolizer, (uint32_t)pid, address, &site.place) &&
        !symbolizer_learn(sites->symbolizer, (uint32_t)pid))
        symbolizer_locate(sites->symbolizer, (uint32_t)pid, address, &site.place);
    return site;
}

int call_sites_follow(struct call_sites *sites, struct node_rank *rank)
{
    uint32_t count = __atomic_load_n(&rank->region->site_count, __ATOMIC_ACQUIRE);

    if (!rank->sites.count) {
        symbolizer_learn(sites->symbolizer, (uint32_t)rank->pid);
        if (vector_push(&rank->sites, 0))
            return -ENOMEM;
    }
    while (rank->sites.count < MIN(count, MPI_MAX_SITES)) {
        struct call_site site = locate(sites, rank->pid, &rank->region->sites[rank->sites.count]);
        uint32_t *number = map_insert(&sites->numbers, &site);

        if (number && !*number && sites->list.count < MOST_SITES &&
            !vector_push(&sites->list, site))
            *number = (uint32_t)sites->list.count - 1;
        if (!number || vector_push(&rank->sites, *number))
            return -ENOMEM;
    }
    return 0;
}

uint32_t call_sites_number(const struct node_rank *rank, uint32_t own_number)
{
    return own_number < rank->sites.count ? rank->sites.items[own_number] : 0;
}

static void add_rank(struct site_total *total, uint32_t rank, const struct mpi_site *shared)
{
    uint64_t *numbers = total->row.numbers;
    uint64_t count = shared->count;
    uint64_t usual_ns = shared->usual_sum_ns / MAX(count, 1);

    if (!count)
        return;
    numbers[SITE_MIN_NS] =
        total->has_calls ? MIN(numbers[SITE_MIN_NS], shared->min_ns) : shared->min_ns;
    numbers[SITE_MAX_NS] = MAX(numbers[SITE_MAX_NS], shared->max_ns);
    total->has_calls = true;
    for (unsigned bucket = mpi_bucket_of(shared->min_ns); bucket <= mpi_bucket_of(shared->max_ns);
         bucket++)
        total->buckets[bucket] += shared->buckets[bucket];
    if (count < STEADY_CALLS)
        return;
    if (!numbers[SITE_RANK_COUNT]++ || usual_ns < numbers[SITE_LEAST_USUAL_NS]) {
        numbers[SITE_LEAST_USUAL_NS] = usual_ns;
        numbers[SITE_LEAST_RANK] = rank;
    }
    numbers[SITE_STEADY_CALLS] += count;
    numbers[SITE_USUAL_SUM_NS] += count * usual_ns;
}

/* "solve (cg.c:41)", or as much of it as the program tells. */
static const char *name_place(struct call_sites *sites, struct names *names, struct place place)
{
    if (!place.object)
        return NULL;
    struct code_name name = symbolizer_name(sites->symbolizer, place);
    int line = 0;
    const char *file = object_line(place.object, name.address, &line);

    if (!name.symbol)
        return names_format(names, "%s+0x%" PRIx64, name.object, name.address);
    /* A C++ name goes without its parameters. */
    int length = (int)strcspn(name.symbol + 1, "(") + 1;

    return file ? names_format(names, "%.*s (%s:%d)", length, name.symbol, basename(file), line)
                : names_format(names, "%.*s+0x%" PRIx64, length, name.symbol, name.offset);
}

static int send_site(struct call_sites *sites, uint32_t number, struct site_total *total,
                     const struct feed *feed)
{
    const struct call_site *site = &sites->list.items[number];
    const char *call = mpi_calls[site->call].name;
    struct row *row = &total->row;

    row->table = names_intern(feed->names, JOB_SITES);
    row->texts[0] =
        site->awaited_call == site->call
            ? names_intern(feed->names, call)
            : names_format(feed->names, "%s's %s", mpi_calls[site->awaited_call].name, call);
    row->texts[1] = name_place(sites, feed->names, site->place);
    row->numbers[SITE_NUMBER] = number;
    row->numbers[SITE_SIZE_CLASS] = site->size_class;
    row->numbers[SITE_MEMBER_COUNT] = site->member_count;
    row->numbers[SITE_IS_SYNC] = mpi_calls[site->call].action == MPI_DOES_SYNC;
    int error = feed_row(feed, row);

    for (unsigned bucket = 0; bucket < MPI_BUCKETS && !error;) {
        struct row times = {names_intern(feed->names, JOB_TIMES),
                            .numbers = {[TIMES_SITE] = number, [TIMES_FIRST_BUCKET] = bucket}};

        if (!total->buckets[bucket]) {
            bucket++;
            continue;
        }
        for (size_t column = TIMES_COUNTS; column < ROW_NUMBERS && bucket < MPI_BUCKETS; column++)
            times.numbers[column] = total->buckets[bucket++];
        error = feed_row(feed, &times);
    }
    return error;
}

int call_sites_send(struct call_sites *sites, const struct node *node, const struct feed *feed)
{
    struct site_total *totals = calloc(sites->list.count, sizeof(*totals));
    int error = totals ? 0 : -ENOMEM;

    vector_for_each (rank, &node->ranks)
        for (size_t own = 1; totals && own < rank->sites.count; own++)
            add_rank(&totals[rank->sites.items[own]], rank->number, &rank->region->sites[own]);
    for (uint32_t number = 0; number < sites->list.count && !error; number++)
        error = send_site(sites, number, &totals[number], feed);
    free(totals);
    return error;
}
