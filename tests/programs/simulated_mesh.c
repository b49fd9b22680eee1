/*
 * Judges a mesh that never ran:  simulated_mesh HOSTS ROUNDS SEED FAULTS
 * Every figure varies by half, and the fabric has two tiers. It writes the JSON to stdout, and each
 * planted fault to stderr as "KIND HOST...".
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "explain/mesh/rounds.h"
#include "explain/mesh/suspects.h"
#include "output/mesh_formats.h"

#define HOSTS_PER_SWITCH 32

enum fault {
    FAULT_NONE,
    SLOW_LINK,
    LOSSY_LINK,
    SLOW_PORT,
    NOISY_HOST,
    SLOW_HOST,
    DEAD_HOST,
    FAULT_COUNT
};

static uint64_t seed;

static uint64_t draw(uint64_t below)
{
    return random_mix(++seed) % below;
}

static uint64_t about(uint64_t ns)
{
    return ns * 3 / 4 + draw(ns / 2 + 1);
}

static struct pair healthy_pair(const uint32_t hosts[2])
{
    bool is_far = hosts[0] / HOSTS_PER_SWITCH != hosts[1] / HOSTS_PER_SWITCH;

    return (struct pair){
        .covered_ns = NS_PER_SECOND,
        .typical_ns = {about(300), about(300), about(is_far ? 2400 : 1600)},
        .lost_ns = {about(10 * NS_PER_MS), about(10 * NS_PER_MS), about(NS_PER_MS)},
        .from = hosts[0],
        .to = hosts[1]};
}

static void plant(struct mesh *mesh, enum fault fault, const struct pair *link)
{
    static const char *const kinds[] = {"", "link", "link", "port", "host", "host", "unreachable"};
    bool is_link = fault <= LOSSY_LINK;
    uint32_t host = link->from;

    fprintf(stderr, is_link ? "%s node%u node%u\n" : "%s node%u\n", kinds[fault],
            is_link ? MIN(host, link->to) : host, MAX(host, link->to));
    mesh->hosts.items[host].error = fault == DEAD_HOST ? "dead" : NULL;
    vector_for_each (pair, &mesh->pairs) {
        enum pair_place place = pair->from == host ? PLACE_FROM : PLACE_TO;

        if (is_link ? pair != link : pair->from != host && pair->to != host)
            continue;
        pair->typical_ns[PLACE_FABRIC] +=
            fault == SLOW_LINK || fault == SLOW_PORT ? about(12000) : 0;
        pair->typical_ns[place] += fault == SLOW_HOST ? about(12000) : 0;
        pair->lost_ns[place] += fault == NOISY_HOST ? about(300 * NS_PER_MS) : 0;
        pair->retry_ns += fault == LOSSY_LINK ? about(200 * NS_PER_MS) : 0;
        pair->error = fault == DEAD_HOST ? "unreachable" : pair->error;
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    uint32_t count = (uint32_t)strtoul(argv[1], NULL, 10);
    uint32_t rounds = (uint32_t)strtoul(argv[2], NULL, 10);
    struct mesh mesh = {names_new(NAMES_DEFAULT_LIMIT), "simulated",
                        .rounds = MIN(rounds, rounds_for_all(count))};
    uint32_t hosts[2];

    seed = strtoull(argv[3], NULL, 10) << 32;
    for (uint32_t host = 0; host < count; host++)
        vector_push(&mesh.hosts,
                    (struct mesh_host){.name = names_format(mesh.names, "node%u", host)});
    for (uint32_t round = 0; round < mesh.rounds; round++)
        for (uint32_t place = 0; place < (count + 1) / 2; place++)
            if (rounds_pair(count, mesh.rounds, round, place, hosts))
                vector_push(&mesh.pairs, healthy_pair(hosts));
    /* The pairs of one round share no host. */
    for (size_t i = 0; i < MIN(strtoul(argv[4], NULL, 10), mesh.pairs.count); i++)
        plant(&mesh, 1 + draw(FAULT_COUNT - 1), &mesh.pairs.items[i]);
    vector_for_each (pair, &mesh.pairs) {
        uint64_t ns = pair->typical_ns[PLACE_FROM] + pair->typical_ns[PLACE_TO] +
                      pair->typical_ns[PLACE_FABRIC];

        pair->latency = (struct latency){pair->error ? 0 : 1000, ns, ns, ns, 0, ns, ns, ns};
    }
    int error = suspects_find(&mesh) ?: mesh_json_write(stdout, &mesh);

    mesh_free(&mesh);
    return error != 0;
}
