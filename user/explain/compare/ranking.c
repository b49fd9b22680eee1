#include "explain/compare/ranking.h"

#include <errno.h>

#include "base/format.h"
#include "base/scale.h"
#include "base/text.h"
#include "explain/compare/cause_key.h"
#include "model/scope.h"

/* Thresholds further apart than this factor count different things as lost. */
#define THRESHOLD_SPREAD 2
/* Healthy paths differ too, as by a switch or two. */
#define SLOW_MEDIAN_FACTOR 2

/* One recording on its way into the ranking. */
struct entry {
    struct ranking *ranking;
    const struct report *report;
    const char *file;
    const char *hosts[ROLE_COUNT]; /* the same if it ran on one host */
    uint64_t measured_ns;
};

int ranking_start(struct ranking *ranking)
{
    *ranking = (struct ranking){.names = names_new(NAMES_DEFAULT_LIMIT)};
    ranking->causes.places = MAP_OF(struct culprit_key, size_t);
    return ranking->names ? 0 : -ENOMEM;
}

static struct ranked_host *find_host(struct ranking *ranking, const char *name, const char *peer)
{
    vector_for_each (host, &ranking->hosts)
        if ((host->name == name && host->peer == peer) ||
            (host->name == peer && host->peer == name))
            return host;

    struct ranked_host host = {.name = name, .peer = peer};
    host.causes.places = MAP_OF(struct culprit_key, size_t);
    if (vector_push(&ranking->hosts, host))
        return NULL;
    return &ranking->hosts.items[ranking->hosts.count - 1];
}

static int add_cause(struct ranked_causes *causes, struct names *names,
                     const struct ranked_cause *part)
{
    struct culprit_key key = cause_key_of(&part->culprit, names);

    key.participant = PARTICIPANT_LOCAL;
    size_t *place = map_insert(&causes->places, &key);
    if (!place || (!*place && vector_push(&causes->list, (struct ranked_cause){
                                                             .culprit = cause_key_culprit(&key)})))
        return -ENOMEM;
    *place = *place ? *place : causes->list.count;

    struct ranked_cause *sum = &causes->list.items[*place - 1];
    sum->count += part->count;
    sum->ns += part->ns;
    sum->worst_ns = MAX(sum->worst_ns, part->worst_ns);
    sum->hosts += part->hosts;
    return 0;
}

static void add_time(struct ranked_host *host, const struct entry *entry, uint64_t ns,
                     uint64_t worst_ns)
{
    host->lost_ns += ns;
    if (worst_ns > host->worst_ns || !host->worst_file) {
        host->worst_ns = worst_ns;
        host->worst_file = entry->file;
    }
}

/* A row takes the causes of the roles in `roles`; with `rest`, also what belongs to neither. */
static int add_row(const struct entry *entry, const char *name, const char *peer, unsigned roles,
                   bool rest)
{
    struct ranked_host *host = find_host(entry->ranking, name, peer);

    if (!host)
        return -ENOMEM;
    host->recordings++;
    host->measured_ns += entry->measured_ns;
    vector_for_each (result, &entry->report->results) {
        uint64_t unexplained_ns = rest ? result->unexplained_ns : 0;

        if (rest && result->latency.p50 > host->p50_ns) {
            host->p50_ns = result->latency.p50;
            host->p99_ns = result->latency.p99;
        }
        host->unexplained_ns += unexplained_ns;
        add_time(host, entry, unexplained_ns, rest ? result->unexplained_worst_ns : 0);
        vector_for_each (cause, &result->causes) {
            const struct culprit *culprit = &cause->culprit;
            const struct ranked_cause part = {*culprit, cause->count, cause->ns, cause->worst_ns,
                                              0};

            if (culprit->kind == KIND_FABRIC
                    ? !rest
                    : !(roles & 1U << report_participant(entry->report, culprit->participant).role))
                continue;
            add_time(host, entry, cause->ns, cause->worst_ns);
            if (add_cause(&host->causes, entry->ranking->names, &part))
                return -ENOMEM;
        }
    }
    return 0;
}

/* A host that nothing could be blamed on must not pass for a quiet one. */
static bool was_watched(const struct report *report, unsigned participant)
{
    bool on_path = participant == PARTICIPANT_LOCAL;

    vector_for_each (result, &report->results) {
        on_path |= result->series.shape == SHAPE_PING_PONG;
        vector_for_each (cause, &result->causes)
            if (cause->culprit.participant == participant && cause->culprit.kind != KIND_FABRIC)
                return true;
    }
    return on_path && facts_get(report_facts(report, participant), FACT_TRACED);
}

static int add_rows(const struct entry *entry)
{
    const char *const *hosts = entry->hosts;

    if (hosts[PARTICIPANT_LOCAL] == hosts[PARTICIPANT_PEER])
        return add_row(entry, hosts[PARTICIPANT_LOCAL], NULL, (1U << ROLE_COUNT) - 1, true);
    int error = add_row(entry, hosts[PARTICIPANT_LOCAL], hosts[PARTICIPANT_PEER], 0, true);
    for (unsigned participant = 0; participant < ROLE_COUNT && !error; participant++)
        if (was_watched(entry->report, participant))
            error = add_row(entry, hosts[participant], NULL, 1U << participant, false);
    return error;
}

static int keep_typical(struct ranked_result *ranked, const struct result *result,
                        struct names *names)
{
    vector_for_each (part, &result->typical) {
        const struct culprit_key key = cause_key_of(&part->culprit, names);

        if (vector_push(&ranked->typical, (struct cause){cause_key_culprit(&key), .ns = part->ns}))
            return -ENOMEM;
    }
    return 0;
}

static int add_results(const struct entry *entry)
{
    const char *const *hosts = entry->hosts;
    char test[SCOPE_TEST_SIZE];

    vector_for_each (result, &entry->report->results) {
        struct ranked_result ranked = {
            .file = entry->file,
            .host = hosts[PARTICIPANT_LOCAL],
            .peer = hosts[PARTICIPANT_PEER] == hosts[PARTICIPANT_LOCAL] ? NULL
                                                                        : hosts[PARTICIPANT_PEER],
            .test = names_intern(entry->ranking->names,
                                 scope_of_test(entry->report, result, test, sizeof(test))),
            .series = result->series,
            .latency = result->latency,
            .outlier_count = result->outlier_count,
            .excess_ns = result->excess_ns,
            .covered_ns = scope_of_result(entry->report, result).ns,
        };

        ranked.series.name = names_intern(entry->ranking->names, result->series.name);
        if (keep_typical(&ranked, result, entry->ranking->names) ||
            vector_push(&entry->ranking->results, ranked)) {
            vector_free(&ranked.typical);
            return -ENOMEM;
        }
    }
    return 0;
}

static int add_caveats(const struct entry *entry, bool cut_short)
{
    struct ranking *ranking = entry->ranking;
    const struct report *report = entry->report;
    const char *caveats[] = {
        cut_short ? "is incomplete" : NULL,
        losses_total(&report->losses) ? "lost events" : NULL,
        facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_TRACED) ? NULL : "was not traced",
        entry->measured_ns ? NULL : "holds no iterations, and is not ranked",
    };

    for (size_t i = 0; i < ARRAY_SIZE(caveats); i++)
        if (caveats[i] && vector_push(&ranking->notes, names_format(ranking->names, "%s %s",
                                                                    entry->file, caveats[i])))
            return -ENOMEM;
    return 0;
}

int ranking_add(struct ranking *ranking, const struct report *report,
                const struct ranking_source *source)
{
    struct entry entry = {
        .ranking = ranking,
        .report = report,
        .file = names_intern(ranking->names, source->file),
        .measured_ns = scope_of_results(report).ns,
    };
    const char *name = entry.file;

    for (unsigned participant = 0; participant < ROLE_COUNT; participant++) {
        const char *own = facts_get(report_facts(report, participant), FACT_HOSTNAME);

        name = own ? own : name;
        entry.hosts[participant] = names_intern(ranking->names, name);
    }
    ranking->recordings++;
    ranking->narrowed = names_intern(ranking->names, scope_of(report).words);
    losses_merge(&ranking->losses, &report->losses);
    if (add_results(&entry) || add_caveats(&entry, source->cut_short))
        return -ENOMEM;
    return entry.measured_ns ? add_rows(&entry) : 0;
}

int ranking_add_unread(struct ranking *ranking, const char *file)
{
    return vector_push(&ranking->unread, names_intern(ranking->names, file));
}

static int by_time(const void *first, const void *second)
{
    const struct ranked_cause *a = first;
    const struct ranked_cause *b = second;

    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : culprit_compare(&a->culprit, &b->culprit);
}

static int by_rate(const void *first, const void *second)
{
    const struct ranked_host *a = first;
    const struct ranked_host *b = second;
    int order = COMPARE(ranked_ns_per_second(b), ranked_ns_per_second(a));

    order = order ? order : text_compare(a->name, b->name);
    return order ? order : text_compare(a->peer, b->peer);
}

static int note_uneven_thresholds(struct ranking *ranking)
{
    uint64_t lowest_ns = UINT64_MAX;
    uint64_t highest_ns = 0;

    vector_for_each (result, &ranking->results) {
        lowest_ns = MIN(lowest_ns, result->series.threshold_ns);
        highest_ns = MAX(highest_ns, result->series.threshold_ns);
    }
    if (highest_ns / THRESHOLD_SPREAD <= lowest_ns)
        return 0;
    return vector_push(&ranking->notes,
                       names_format(ranking->names,
                                    "the thresholds range from %s to %s; --threshold %lluns "
                                    "judges every host alike",
                                    format_duration(lowest_ns).text,
                                    format_duration(highest_ns).text,
                                    (unsigned long long)highest_ns));
}

static uint64_t growth_of(const struct cause *part, const struct ranked_result *best)
{
    uint64_t ns = part->ns;

    vector_for_each (usual, &best->typical)
        if (culprit_same(&usual->culprit, &part->culprit))
            ns = SATURATING_SUB(ns, usual->ns);
    return ns;
}

/* Without a culprit, the time is unexplained. */
static int add_steady_time(struct ranking *ranking, const struct ranked_result *result,
                           const struct culprit *culprit, uint64_t ns)
{
    bool is_path = !culprit || culprit->kind == KIND_FABRIC || !result->peer;
    struct ranked_host *host =
        is_path ? find_host(ranking, result->host, result->peer)
                : find_host(ranking, culprit->participant ? result->peer : result->host, NULL);
    uint64_t count = result->latency.count;

    if (!host)
        return -ENOMEM;
    add_time(host, &(struct entry){.file = result->file}, ns * count, ns);
    host->steady_ns += ns * count;
    host->unexplained_ns += culprit ? 0 : ns * count;
    return culprit ? add_cause(&host->causes, ranking->names,
                               &(struct ranked_cause){*culprit, count, ns * count, ns, 0})
                   : 0;
}

/* A path that is always slow has no outliers. It loses what its median exceeds the best one by. */
static int add_slow_median(struct ranking *ranking, const struct ranked_result *result,
                           const struct ranked_result *best)
{
    uint64_t left_ns = result->latency.p50 - best->latency.p50;
    uint64_t grown_ns = 0;
    int error = 0;

    vector_for_each (part, &result->typical)
        grown_ns += growth_of(part, best);
    vector_for_each (part, &result->typical) {
        uint64_t growth_ns = best->typical.count ? growth_of(part, best) : 0;
        uint64_t ns = scale(left_ns, growth_ns, grown_ns);

        if (ns && !error)
            error = add_steady_time(ranking, result, &part->culprit, ns);
        grown_ns -= growth_ns;
        left_ns -= ns;
    }
    return error || !left_ns ? error : add_steady_time(ranking, result, NULL, left_ns);
}

static int add_slow_medians(struct ranking *ranking)
{
    struct map best_of = MAP_OF(const char *, const struct ranked_result *);
    int error = 0;

    vector_for_each (result, &ranking->results) {
        const struct ranked_result **best = map_insert(&best_of, &result->test);

        if (!best)
            error = -ENOMEM;
        else if (!*best || result->latency.p50 < (*best)->latency.p50)
            *best = result;
    }
    vector_for_each (result, &ranking->results) {
        const struct ranked_result **best = map_find(&best_of, &result->test);

        if (!error && best && result->test &&
            result->latency.p50 / SLOW_MEDIAN_FACTOR > (*best)->latency.p50)
            error = add_slow_median(ranking, result, *best);
    }
    map_free(&best_of);
    return error;
}

int ranking_finish(struct ranking *ranking)
{
    if (add_slow_medians(ranking))
        return -ENOMEM;
    vector_for_each (host, &ranking->hosts) {
        vector_sort(&host->causes.list, by_time);
        vector_for_each (cause, &host->causes.list) {
            cause->hosts = 1;
            if (add_cause(&ranking->causes, ranking->names, cause))
                return -ENOMEM;
        }
    }
    vector_sort(&ranking->causes.list, by_time);
    vector_sort(&ranking->hosts, by_rate);
    return note_uneven_thresholds(ranking);
}

static void free_causes(struct ranked_causes *causes)
{
    vector_free(&causes->list);
    map_free(&causes->places);
}

void ranking_free(struct ranking *ranking)
{
    vector_for_each (host, &ranking->hosts)
        free_causes(&host->causes);
    free_causes(&ranking->causes);
    vector_free(&ranking->hosts);
    vector_for_each (result, &ranking->results)
        vector_free(&result->typical);
    vector_free(&ranking->results);
    vector_free(&ranking->unread);
    vector_free(&ranking->notes);
    names_free(ranking->names);
}
