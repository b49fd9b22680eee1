#include "commands/mesh/rack.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/format.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "explain/mesh/rounds.h"
#include "explain/mesh/suspects.h"
#include "host/stop_signal.h"
#include "host/tcp.h"
#include "loop/engine_table.h"
#include "measure/run/peer_link.h"
#include "measure/serve/order.h"

#define ALL_PAIRS_UP_TO 64
#define SAMPLE_ROUNDS 16
#define MOST_PAIRS 600000
#define MOST_SECOND_ROUNDS 8
#define MOST_THREADS 512
/* Two hosts load their BPF programs, which takes long on a busy or emulated one. */
#define SET_UP_PATIENCE_NS (30 * NS_PER_SECOND)
#define LOOK_NS (200 * NS_PER_MS)
#define MOST_BUDGET_LINES 100

_Static_assert(BUDGETS_MAX <= ORDER_PERCENTILES, "each budget may need a percentile");

/* An order to one server. Without `to`, it only asks whether that is there. */
struct errand {
    uint32_t from;
    uint32_t to;
    struct summary summary;
    uint32_t pair; /* that it measures again */
    bool has_answered;
};

struct rack {
    const struct rack_options *options;
    struct mesh *mesh;
    struct order order;
    VECTOR(struct errand) errands;
    size_t next_errand;
    size_t over_budget_count;
};

static uint16_t port_of(const struct rack *rack, uint32_t host)
{
    return rack->options->hosts->items[host].port ?: rack->options->settings->port;
}

/* The server sends a pong each second while it measures. */
static int await_summary(struct peer_link *link, uint64_t patience_ns, struct summary *summary)
{
    struct message message = {0};

    for (uint64_t heard_ns = clock_now_ns(); message.type != MESSAGE_SUMMARY;) {
        int error = channel_receive(&link->channel, &message);

        if (error && error != -EAGAIN)
            return failure_set(
                link->failure, error,
                "%s left in the middle: its 'whylat serve' died, or is older than this whylat",
                link->settings->host);
        if (stop_signal_received())
            return failure_set(link->failure, -EINTR, "stopped by a signal");
        if (!error)
            heard_ns = clock_now_ns();
        else if (clock_now_ns() - heard_ns > patience_ns)
            return peer_link_fail_silent(link, patience_ns);
        else
            tcp_wait(link->channel.fd, POLLIN, clock_now_ns() + LOOK_NS);
    }
    *summary = message.summary;
    return 0;
}

static void run_errand(const struct rack *rack, struct errand *errand)
{
    const struct host_list *hosts = rack->options->hosts;
    struct run_settings settings = *rack->options->settings;
    struct message request = {MESSAGE_ORDER, .order = rack->order};
    struct failure failure = {0};
    struct peer_link link;
    bool measures = errand->to != MESH_NO_HOST;

    if (hosts->items[errand->from].is_absent) {
        text_copy(errand->summary.error, sizeof(errand->summary.error),
                  "it never joined through the launcher");
        return;
    }
    settings.host = hosts->items[errand->from].name;
    settings.port = port_of(rack, errand->from);
    if (measures) {
        text_copy(request.order.host, sizeof(request.order.host), hosts->items[errand->to].name);
        request.order.port = port_of(rack, errand->to);
    }
    errand->has_answered =
        !peer_link_open_trusted(&link, &settings, &failure) && !peer_link_send(&link, &request) &&
        !await_summary(&link, settings.timeout_ns + (measures ? SET_UP_PATIENCE_NS : 0),
                       &errand->summary);
    if (!errand->has_answered)
        text_copy(errand->summary.error, sizeof(errand->summary.error), failure.text);
    peer_link_close(&link);
}

static void *run_some_errands(void *context)
{
    struct rack *rack = context;

    for (size_t next; (next = __atomic_fetch_add(&rack->next_errand, 1, __ATOMIC_RELAXED)) <
                      rack->errands.count;)
        run_errand(rack, &rack->errands.items[next]);
    return NULL;
}

/* Where threads run out, those that there are do it all. */
static void run_errands(struct rack *rack, size_t at_once)
{
    pthread_t threads[MOST_THREADS];
    size_t count = 0;

    rack->next_errand = 0;
    while (count + 1 < MIN(MIN(at_once, rack->errands.count), MOST_THREADS) &&
           !thread_start(&threads[count], &(struct thread_options){.name = "whylat-mesh"},
                         run_some_errands, rack))
        count++;
    run_some_errands(rack);
    while (count)
        pthread_join(threads[--count], NULL);
}

static void ask_if_there(struct rack *rack)
{
    run_errands(rack, MOST_THREADS);
    vector_for_each (errand, &rack->errands)
        if (errand->summary.error[0] && !stop_signal_received())
            rack->mesh->hosts.items[errand->from].error =
                names_intern(rack->mesh->names, errand->summary.error);
    rack->errands.count = 0;
}

static void check_budgets(struct rack *rack, const struct pair *pair, const struct summary *summary)
{
    const struct budgets *budgets = rack->options->budgets;
    const struct losses missing = losses_against_budget(&summary->losses);
    const char *from = mesh_host_at(rack->mesh, pair, PLACE_FROM);
    const char *to = mesh_host_at(rack->mesh, pair, PLACE_TO);

    if (budgets->count && (pair->error || losses_total(&missing)) &&
        rack->over_budget_count++ < MOST_BUDGET_LINES)
        log_error("over budget: %s -> %s: evidence is missing (%s)", from, to,
                  pair->error ?: losses_describe(&missing).text);
    for (size_t i = 0; i < budgets->count && pair->latency.count; i++) {
        const struct budget *budget = &budgets->items[i];
        uint64_t ns = budget_figure_ns(budget, &pair->latency, summary->percentiles_ns[i]);

        if (ns > budget->limit_ns && rack->over_budget_count++ < MOST_BUDGET_LINES)
            log_error("over budget: %s -> %s: %s is %s, above the limit of %s", from, to,
                      budget->label, format_duration(ns).text,
                      format_duration(budget->limit_ns).text);
    }
}

static struct pair pair_of(struct rack *rack, const struct errand *errand)
{
    struct mesh *mesh = rack->mesh;
    const struct summary *summary = &errand->summary;
    struct pair pair = summary->pair;

    pair.from = errand->from;
    pair.to = errand->to;
    pair.error = names_intern(mesh->names, summary->error);
    for (size_t i = 0; i < PAIR_CAUSES; i++)
        pair.causes[i].name = names_intern(mesh->names, summary->cause_names[i]);
    losses_merge(&mesh->losses, &summary->losses);
    check_budgets(rack, &pair, summary);
    return pair;
}

static int add_pair(struct rack *rack, const struct errand *errand)
{
    return vector_push(&rack->mesh->pairs, pair_of(rack, errand));
}

static int plan_round(struct rack *rack, uint32_t round)
{
    const struct mesh *mesh = rack->mesh;
    uint32_t count = (uint32_t)mesh->hosts.count;
    uint32_t hosts[2];
    int error = 0;

    for (uint32_t place = 0; place < (count + 1) / 2 && !error; place++) {
        if (!rounds_pair(count, mesh->rounds, round, place, hosts))
            continue;
        struct errand errand = {hosts[0], hosts[1], .has_answered = false};
        const struct mesh_host *gone =
            &mesh->hosts.items[hosts[mesh->hosts.items[hosts[1]].error != NULL]];

        if (gone->error)
            snprintf(errand.summary.error, sizeof(errand.summary.error), "%s is unreachable",
                     gone->name);
        error = gone->error ? add_pair(rack, &errand) : vector_push(&rack->errands, errand);
    }
    return error;
}

/* Both hosts of a pair that failed are asked again, so that a dead one costs only one wait. */
static int play_round(struct rack *rack, uint32_t round)
{
    int error = plan_round(rack, round);
    size_t first = rack->mesh->pairs.count;

    run_errands(rack, rack->options->at_once ?: MOST_THREADS);
    vector_for_each (errand, &rack->errands)
        if (!error && (errand->has_answered || !stop_signal_received()))
            error = add_pair(rack, errand);
    rack->errands.count = 0;
    for (const struct pair *pair = rack->mesh->pairs.items + first;
         !error && pair < rack->mesh->pairs.items + rack->mesh->pairs.count; pair++)
        if (pair->error)
            error =
                vector_push(&rack->errands, (struct errand){pair->from, .to = MESH_NO_HOST})
                    ?: vector_push(&rack->errands, (struct errand){pair->to, .to = MESH_NO_HOST});
    ask_if_there(rack);
    return error;
}

static bool is_busy(const struct rack *rack, const struct pair *pair)
{
    vector_for_each (errand, &rack->errands)
        if (errand->from == pair->from || errand->from == pair->to || errand->to == pair->from ||
            errand->to == pair->to)
            return true;
    return false;
}

/* Measures again as many of the suspect links as have no host in common, and strikes them off. */
static int play_second_round(struct rack *rack)
{
    struct mesh *mesh = rack->mesh;
    size_t kept = 0;
    int error = 0;

    vector_for_each (suspect, &mesh->suspects) {
        const struct pair *pair = &mesh->pairs.items[suspect->pair];

        if (suspect->kind != SUSPECT_LINK || pair->error)
            continue;
        if (is_busy(rack, pair))
            mesh->suspects.items[kept++] = *suspect;
        else if (vector_push(&rack->errands,
                             (struct errand){pair->from, pair->to, .pair = suspect->pair}))
            error = -ENOMEM;
    }
    mesh->suspects.count = kept;
    run_errands(rack, rack->options->at_once ?: MOST_THREADS);
    vector_for_each (errand, &rack->errands)
        if (!errand->summary.error[0])
            mesh->pairs.items[errand->pair] = pair_of(rack, errand);
    rack->errands.count = 0;
    return error;
}

static size_t count_links(const struct mesh *mesh)
{
    size_t count = 0;

    vector_for_each (suspect, &mesh->suspects)
        count += suspect->kind == SUSPECT_LINK;
    return count;
}

/* A link rests on one short measurement, which a single hiccup can spoil. */
static int judge(struct rack *rack)
{
    struct mesh *mesh = rack->mesh;
    int error = suspects_find(mesh);
    size_t links = count_links(mesh);

    for (int round = 0;
         round < MOST_SECOND_ROUNDS && count_links(mesh) && !error && !stop_signal_received();
         round++)
        error = play_second_round(rack);
    error = error ?: suspects_find(mesh);
    mesh->cleared_count = (uint32_t)SATURATING_SUB(links, count_links(mesh));
    return error ? log_failure(error, "out of memory") : 0;
}

/* A host goes by its name alone, unless it has several servers. */
static const char *name_of(const struct rack *rack, uint32_t number, const struct map *counts)
{
    struct names *names = rack->mesh->names;
    const char *name = names_intern(names, rack->options->hosts->items[number].name);

    return *(const unsigned *)map_find(counts, &name) > 1
               ? names_format(names, "%s:%u", name, port_of(rack, number))
               : name;
}

static int count_name(struct map *counts, const char *name)
{
    unsigned *count = map_insert(counts, &name);

    return count ? (int)++*count : log_failure(-ENOMEM, "out of memory");
}

static int list_hosts(struct rack *rack)
{
    const struct host_list *hosts = rack->options->hosts;
    struct map plain = MAP_OF(const char *, unsigned);
    struct map full = plain;
    int error = 0;

    vector_for_each (host, hosts)
        error = error
                    ?: count_name(&plain, names_intern(rack->mesh->names, host->name)) < 0 ? -ENOMEM
                                                                                           : 0;
    for (uint32_t number = 0; number < hosts->count && !error; number++) {
        const char *name = name_of(rack, number, &plain);
        int count = count_name(&full, name);

        if (count != 1)
            error = count < 0 ? count : log_failure(-EINVAL, "%s is in the list twice", name);
        else if (vector_push(&rack->mesh->hosts, (struct mesh_host){.name = name}) ||
                 vector_push(&rack->errands, (struct errand){number, .to = MESH_NO_HOST}))
            error = log_failure(-ENOMEM, "out of memory");
    }
    map_free(&plain);
    map_free(&full);
    return error;
}

int rack_measure(const struct rack_options *options, struct mesh *mesh, bool *is_over_budget)
{
    struct rack rack = {options, mesh, .order = order_of(options->settings, options->trace)};
    uint32_t count = (uint32_t)options->hosts->count;
    uint32_t rounds = options->rounds ?: count > ALL_PAIRS_UP_TO ? SAMPLE_ROUNDS : UINT32_MAX;

    *mesh = (struct mesh){names_new(NAMES_DEFAULT_LIMIT), options->settings->engine->name,
                          .rounds = MIN(rounds, rounds_for_all(count))};
    if ((uint64_t)mesh->rounds * (count / 2) > MOST_PAIRS)
        return log_failure(-E2BIG, "a mesh takes at most %s pairs; give fewer --rounds",
                           format_count(MOST_PAIRS).text);
    for (size_t i = 0; i < options->budgets->count; i++)
        rack.order.percents[i] = (uint64_t)(options->budgets->items[i].percent * PERCENT_SCALE);
    int error = mesh->names ? list_hosts(&rack) : log_failure(-ENOMEM, "out of memory");

    if (!error)
        ask_if_there(&rack);
    for (uint32_t round = 0; round < mesh->rounds && !error && !stop_signal_received(); round++) {
        if (isatty(STDERR_FILENO))
            log_info("round %u of %u", round + 1, mesh->rounds);
        if (play_round(&rack, round))
            error = log_failure(-ENOMEM, "out of memory");
    }
    mesh->wants_trace = options->trace;
    mesh->was_stopped = stop_signal_received();
    error = error ?: judge(&rack);
    *is_over_budget = rack.over_budget_count || (options->budgets->count && mesh->was_stopped);
    vector_free(&rack.errands);
    return error;
}
