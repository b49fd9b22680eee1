#include "explain/mesh/suspects.h"

#include <errno.h>

#include "base/format.h"
#include "base/order.h"
#include "base/scale.h"

#define MILLION 1000000
/* A part of the median is slow at twice the usual plus half a usual round trip. */
#define SLOW_FACTOR 2
/* Spikes count from this share of a pair's time, and this many times the usual share. */
#define SPIKES_FACTOR 3
#define LEAST_HOST_SHARE (MILLION / 20)
#define LEAST_RETRY_SHARE (MILLION / 20)
#define LEAST_FABRIC_SHARE (MILLION / 5)
/* With fewer pairs, one bad port can be in half of them. */
#define MANY_PAIRS 20

enum trouble {
    TROUBLE_NONE,
    TROUBLE_SPIKES,
    TROUBLE_SLOW,
    TROUBLE_LOSS,
    TROUBLE_ERROR,
};

enum figure {
    FIGURE_MEDIAN,
    FIGURE_MIN,
    FIGURE_FABRIC,
    FIGURE_HOST,
    FIGURE_FABRIC_SHARE,
    FIGURE_RETRY_SHARE,
    FIGURE_HOST_SHARE,
    FIGURE_COUNT
};

struct host_tally {
    uint32_t pairs; /* that were tried, with a host that could be reached */
    uint32_t bad_pairs;
    uint32_t failed_pairs;
    uint32_t noisy_pairs;
    uint32_t slow_pairs;
    const struct pair *worst_link;
    const struct pair *noisiest;
    const struct pair *slowest;
    bool has_bad_port;
};

struct judge {
    struct mesh *mesh;
    struct host_tally *hosts;
    uint64_t usual[FIGURE_COUNT];
};

static uint64_t share_of(const struct pair *pair, uint64_t ns)
{
    return scale(MIN(ns, pair->covered_ns), MILLION, pair->covered_ns);
}

/* A figure of a host is that of the end `place`. */
static uint64_t figure_of(const struct pair *pair, enum figure figure, enum pair_place place)
{
    const uint64_t figures[FIGURE_COUNT] = {
        [FIGURE_MEDIAN] = pair->latency.p50,
        [FIGURE_MIN] = pair->latency.min,
        [FIGURE_FABRIC] = pair->typical_ns[PLACE_FABRIC],
        [FIGURE_HOST] = pair->typical_ns[place],
        [FIGURE_FABRIC_SHARE] = share_of(pair, pair->lost_ns[PLACE_FABRIC]),
        [FIGURE_RETRY_SHARE] = share_of(pair, pair->retry_ns),
        [FIGURE_HOST_SHARE] = share_of(pair, pair->lost_ns[place])};

    return figures[figure];
}

static int learn_usual(struct judge *judge)
{
    uint64_t *values = calloc(2 * judge->mesh->pairs.count + 1, sizeof(*values));

    for (int figure = 0; values && figure < FIGURE_COUNT; figure++) {
        bool needs_trace = figure == FIGURE_FABRIC || figure == FIGURE_HOST;
        size_t count = 0;

        vector_for_each (pair, &judge->mesh->pairs) {
            if (pair->error || (needs_trace && !pair_is_traced(pair)))
                continue;
            values[count++] = figure_of(pair, figure, PLACE_FROM);
            values[count++] = figure_of(pair, figure, PLACE_TO);
        }
        qsort(values, count, sizeof(*values), order_u64);
        bool is_of_host = figure == FIGURE_HOST || figure == FIGURE_HOST_SHARE;

        judge->usual[figure] =
            count ? values[count >= 2 * MANY_PAIRS || is_of_host ? (count - 1) / 2 : count / 4] : 0;
    }
    free(values);
    return values ? 0 : -ENOMEM;
}

static bool is_slow(const struct judge *judge, const struct pair *pair, enum figure figure,
                    enum pair_place place)
{
    return figure_of(pair, figure, place) >
           SLOW_FACTOR * judge->usual[figure] + judge->usual[FIGURE_MEDIAN] / 2;
}

static bool has_spikes(const struct judge *judge, const struct pair *pair, enum figure figure,
                       enum pair_place place, uint64_t least)
{
    uint64_t usual = judge->usual[figure];

    /* Where much is usual, a share cannot triple. */
    return figure_of(pair, figure, place) >
           MAX(MIN(SPIKES_FACTOR * usual, usual + (MILLION - usual) / 3), least);
}

/* Without traces only the shortest round trip is free of the hosts' noise. */
static enum trouble trouble_of(const struct judge *judge, const struct pair *pair)
{
    if (pair->error)
        return TROUBLE_ERROR;
    if (has_spikes(judge, pair, FIGURE_RETRY_SHARE, PLACE_FROM, LEAST_RETRY_SHARE))
        return TROUBLE_LOSS;
    if (is_slow(judge, pair, pair_is_traced(pair) ? FIGURE_FABRIC : FIGURE_MIN, PLACE_FROM))
        return TROUBLE_SLOW;
    return has_spikes(judge, pair, FIGURE_FABRIC_SHARE, PLACE_FROM, LEAST_FABRIC_SHARE)
               ? TROUBLE_SPIKES
               : TROUBLE_NONE;
}

static enum pair_place place_of(const struct pair *pair, uint32_t host)
{
    return pair->from == host ? PLACE_FROM : PLACE_TO;
}

static void keep_larger(const struct pair **largest, const struct pair *pair, enum figure figure,
                        uint32_t host)
{
    if (!*largest || figure_of(pair, figure, place_of(pair, host)) >
                         figure_of(*largest, figure, place_of(*largest, host)))
        *largest = pair;
}

static void tally(const struct judge *judge, const struct pair *pair, uint32_t host)
{
    struct host_tally *own = &judge->hosts[host];
    enum trouble trouble = trouble_of(judge, pair);
    enum pair_place place = place_of(pair, host);

    own->pairs++;
    own->bad_pairs += trouble != TROUBLE_NONE;
    own->failed_pairs += trouble == TROUBLE_ERROR;
    if (trouble && (!own->worst_link || trouble > trouble_of(judge, own->worst_link)))
        own->worst_link = pair;
    if (pair->error)
        return;
    own->noisy_pairs += has_spikes(judge, pair, FIGURE_HOST_SHARE, place, LEAST_HOST_SHARE);
    /* A software device's routine work during a long flight passes for the host's. */
    own->slow_pairs += trouble != TROUBLE_SLOW && is_slow(judge, pair, FIGURE_HOST, place);
    keep_larger(&own->noisiest, pair, FIGURE_HOST_SHARE, host);
    keep_larger(&own->slowest, pair, FIGURE_HOST, host);
}

static const char *describe_trouble(const struct judge *judge, const struct pair *pair)
{
    struct names *names = judge->mesh->names;

    switch (trouble_of(judge, pair)) {
    case TROUBLE_ERROR:
        return pair->error;
    case TROUBLE_LOSS:
        return names_format(
            names, "packets are lost: waiting for resends took %s of the time",
            format_share(MIN(pair->retry_ns, pair->covered_ns), pair->covered_ns).text);
    case TROUBLE_SPIKES:
        return names_format(
            names, "spikes in the fabric took %s of the time",
            format_share(MIN(pair->lost_ns[PLACE_FABRIC], pair->covered_ns), pair->covered_ns)
                .text);
    default:
        if (!pair_is_traced(pair))
            return names_format(names,
                                "the shortest round trip takes %s, against %s elsewhere; a host "
                                "was not traced, so it may be the slow one",
                                format_duration(pair->latency.min).text,
                                format_duration(judge->usual[FIGURE_MIN]).text);
        return names_format(names, "a round trip spends %s in the fabric, against %s elsewhere",
                            format_duration(pair->typical_ns[PLACE_FABRIC]).text,
                            format_duration(judge->usual[FIGURE_FABRIC]).text);
    }
}

static int add(const struct judge *judge, enum suspect_kind kind, uint32_t host, const char *reason)
{
    return vector_push(&judge->mesh->suspects,
                       (struct suspect){reason, {host, MESH_NO_HOST}, .kind = (uint8_t)kind});
}

static int add_link(const struct judge *judge, const struct pair *pair)
{
    const struct suspect link = {describe_trouble(judge, pair),
                                 {MIN(pair->from, pair->to), MAX(pair->from, pair->to)},
                                 (uint32_t)(pair - judge->mesh->pairs.items),
                                 SUSPECT_LINK};

    return vector_push(&judge->mesh->suspects, link);
}

/* A host that is in most of the bad pairs that it could be in. */
static int judge_port(const struct judge *judge, uint32_t host)
{
    struct host_tally *own = &judge->hosts[host];
    const char *error = judge->mesh->hosts.items[host].error;

    if (error)
        return add(judge, SUSPECT_UNREACHABLE, host, error);
    own->has_bad_port = own->bad_pairs >= 2 && 4 * own->bad_pairs >= 3 * own->pairs;
    if (!own->has_bad_port)
        return 0;
    return add(judge, own->failed_pairs == own->pairs ? SUSPECT_UNREACHABLE : SUSPECT_PORT, host,
               names_format(judge->mesh->names, "with %u of %u peers, %s", own->bad_pairs,
                            own->pairs, describe_trouble(judge, own->worst_link)));
}

static const char *describe_noise(const struct judge *judge, const struct pair *pair,
                                  enum pair_place place)
{
    for (const struct pair_cause *cause = pair->causes; cause < pair->causes + PAIR_CAUSES; cause++)
        if (cause->ns && cause->place == place)
            return names_format(judge->mesh->names, ", mostly to %s: %s", kind_name(cause->kind),
                                cause->name ?: "?");
    return "";
}

static int judge_host(const struct judge *judge, uint32_t host)
{
    const struct host_tally *own = &judge->hosts[host];
    uint32_t measured = own->pairs - own->failed_pairs;
    struct names *names = judge->mesh->names;

    if (2 * own->noisy_pairs > measured) {
        enum pair_place place = place_of(own->noisiest, host);

        return add(
            judge, SUSPECT_HOST, host,
            names_format(
                names, "with %u of %u peers, it lost up to %s of the time%s", own->noisy_pairs,
                measured,
                format_share(figure_of(own->noisiest, FIGURE_HOST_SHARE, place), MILLION).text,
                describe_noise(judge, own->noisiest, place)));
    }
    if (2 * own->slow_pairs <= measured)
        return 0;
    return add(judge, SUSPECT_HOST, host,
               names_format(
                   names,
                   "with %u of %u peers, a round trip spends up to %s in it, against %s elsewhere",
                   own->slow_pairs, measured,
                   format_duration(own->slowest->typical_ns[place_of(own->slowest, host)]).text,
                   format_duration(judge->usual[FIGURE_HOST]).text));
}

static bool was_tried(const struct mesh *mesh, const struct pair *pair)
{
    return !pair->error ||
           !(mesh->hosts.items[pair->from].error || mesh->hosts.items[pair->to].error);
}

int suspects_find(struct mesh *mesh)
{
    struct judge judge = {mesh, .hosts = calloc(mesh->hosts.count + 1, sizeof(struct host_tally))};
    int error = judge.hosts ? learn_usual(&judge) : -ENOMEM;

    mesh->suspects.count = mesh->untraced_count = 0;
    mesh->usual_ns = judge.usual[FIGURE_MEDIAN];
    vector_for_each (pair, &mesh->pairs) {
        if (error || !was_tried(mesh, pair))
            continue;
        mesh->untraced_count += !pair->error && !pair_is_traced(pair);
        tally(&judge, pair, pair->from);
        tally(&judge, pair, pair->to);
    }
    for (uint32_t host = 0; host < mesh->hosts.count && !error; host++)
        error = judge_port(&judge, host);
    vector_for_each (pair, &mesh->pairs)
        if (!error && was_tried(mesh, pair) && trouble_of(&judge, pair) &&
            !judge.hosts[pair->from].has_bad_port && !judge.hosts[pair->to].has_bad_port)
            error = add_link(&judge, pair);
    for (uint32_t host = 0; host < mesh->hosts.count && !error; host++)
        error = judge_host(&judge, host);
    free(judge.hosts);
    return error;
}
