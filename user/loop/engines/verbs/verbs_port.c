#include "loop/engines/verbs/verbs_port.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define SUBNET_PREFIX_BITS 64 /* of an InfiniBand GID */

struct listing {
    char text[1200];
};

struct search {
    struct engine *engine;
    const struct rdma_ports *ports;
    const struct verbs_settings *settings;
    const struct verbs_hints *hints;
};

static PRINTF_LIKE(2) void list_add(struct listing *listing, const char *format, ...)
{
    size_t used = strlen(listing->text);
    char item[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(item, sizeof(item), format, arguments);
    va_end(arguments);
    if (used + sizeof(item) + sizeof(", , ...") < sizeof(listing->text))
        snprintf(listing->text + used, sizeof(listing->text) - used, "%s%s", used ? ", " : "",
                 item);
    else if (listing->text[used - 1] != '.')
        text_copy(listing->text + used, sizeof(listing->text) - used, ", ...");
}

static struct listing list_ports(const struct rdma_ports *ports)
{
    struct listing listing = {""};

    vector_for_each (port, &ports->list)
        list_add(&listing, "%s:%d (%s, %s)", port->device, port->number,
                 rdma_fabric_name(port->fabric), port->state);
    return listing;
}

static bool is_asked_for(const struct search *search, const struct rdma_port_info *port)
{
    const struct verbs_settings *settings = search->settings;

    return (!settings->device || text_equal(settings->device, port->device)) &&
           (settings->port == VERBS_UNSET || settings->port == port->number);
}

static bool fabric_reaches(const struct search *search, const struct rdma_port_info *port)
{
    return !search->hints->peer || search->hints->peer->fabric == port->fabric;
}

/* A RoCE packet has one IP version and one RoCE version. */
static bool gid_reaches(const struct search *search, const struct rdma_gid *gid)
{
    const struct verbs_address *peer = search->hints->peer;

    if (!peer || gid->type == RDMA_GID_PLAIN)
        return true;
    return IN6_IS_ADDR_V4MAPPED(&gid->address) == IN6_IS_ADDR_V4MAPPED(&peer->gid) &&
           (peer->gid_type == RDMA_GID_PLAIN || peer->gid_type == gid->type);
}

static unsigned common_bits(const struct in6_addr *a, const struct in6_addr *b)
{
    for (unsigned i = 0; i < 4; i++) {
        uint32_t difference = ntohl(a->s6_addr32[i] ^ b->s6_addr32[i]);

        if (difference)
            return 32 * i + (unsigned)__builtin_clz(difference);
    }
    return 128;
}

/* Above 0; the criteria are in order of weight. */
static unsigned score_of(const struct search *search, const struct rdma_port_info *port,
                         const struct rdma_gid *gid)
{
    const struct verbs_hints *hints = search->hints;
    const struct in6_addr *address = &gid->address;
    const struct in6_addr *far = hints->peer ? &hints->peer->gid : hints->peer_ip;
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    bool is_roce = gid->type != RDMA_GID_PLAIN;
    const bool criteria[] = {
        hints->peer && (IN6_ARE_ADDR_EQUAL(address, far) || rdma_port_has_ip(port, far)),
        hints->peer && IN6_ARE_ADDR_EQUAL(address, far),
        hints->local_ip && rdma_port_has_ip(port, hints->local_ip),
        search->settings->prefers_ipv6 && !is_ipv4,
        hints->local_ip && IN6_ARE_ADDR_EQUAL(address, hints->local_ip),
        hints->peer && IN6_IS_ADDR_LINKLOCAL(address) == IN6_IS_ADDR_LINKLOCAL(far),
        !port->software,
        /* Beside one of these, Ethernet is usually the management network. */
        port->fabric == RDMA_FABRIC_INFINIBAND || port->fabric == RDMA_FABRIC_EFA,
        gid->type != RDMA_GID_ROCE_V1,
        !is_roce || !IN6_IS_ADDR_LINKLOCAL(address),
        !is_roce || is_ipv4,
    };
    unsigned score = 1;

    for (size_t i = 0; i < ARRAY_SIZE(criteria); i++)
        score = score << 1 | criteria[i];
    if (far && is_roce)
        return score << 8 | common_bits(address, far);
    return score << 8 | (hints->peer ? MIN(common_bits(address, far), SUBNET_PREFIX_BITS) : 0);
}

static int explain_no_gid(const struct search *search, const struct rdma_port_info *port)
{
    const struct verbs_address *peer = search->hints->peer;
    int index = search->settings->gid_index;
    const struct rdma_gid *asked = NULL;
    struct listing usable = {""};
    struct listing all = {""};
    char problem[384];

    vector_for_each (gid, &port->gids) {
        asked = gid->index == index ? gid : asked;
        list_add(&all, "%s", rdma_gid_describe(gid).text);
        if (gid_reaches(search, gid))
            list_add(&usable, "%s", rdma_gid_describe(gid).text);
    }
    if (!all.text[0])
        return failure_set(&search->engine->failure, -EADDRNOTAVAIL,
                           "%s:%d has no GID; give its network interface an IP address",
                           port->device, port->number);
    if (peer && !usable.text[0])
        return failure_set(&search->engine->failure, -EADDRNOTAVAIL,
                           "no GID of %s:%d has the IP and RoCE version of the peer's, %s; it has "
                           "%s; give the peer a matching one with -x",
                           port->device, port->number, rdma_gid_address_text(&peer->gid).text,
                           all.text);
    if (asked && peer)
        snprintf(problem, sizeof(problem),
                 "%s differs in its IP or RoCE version from the peer's, %s",
                 rdma_gid_describe(asked).text, rdma_gid_address_text(&peer->gid).text);
    else
        snprintf(problem, sizeof(problem), "%d is empty or out of range", index);
    return failure_set(&search->engine->failure, -EADDRNOTAVAIL,
                       "on %s:%d, GID %s; leave out -x, or give a usable one: %s", port->device,
                       port->number, problem, usable.text);
}

static int explain_no_port(const struct search *search)
{
    const struct rdma_port_info *asked = NULL;
    const struct rdma_port_info *active = NULL;
    struct listing all = list_ports(search->ports);

    if (!search->ports->list.count)
        return failure_set(&search->engine->failure, -ENODEV,
                           "this host has no RDMA device; load its driver, or add a software one "
                           "with 'rdma link add rxe0 type rxe netdev eth0'; --transport shm "
                           "needs none");
    vector_for_each (port, &search->ports->list) {
        if (!is_asked_for(search, port))
            continue;
        if (port->active && fabric_reaches(search, port))
            return explain_no_gid(search, port);
        asked = asked ? asked : port;
        active = port->active ? port : active;
    }
    if (!asked)
        return failure_set(&search->engine->failure, -ENODEV,
                           "no RDMA port matches -d and -i; this host has %s", all.text);
    if (active && search->hints->peer)
        return failure_set(&search->engine->failure, -ENETUNREACH,
                           "the peer's port is %s and %s:%d is %s; choose ports of one kind with "
                           "-d and -i; this host has %s",
                           rdma_fabric_name(search->hints->peer->fabric), active->device,
                           active->number, rdma_fabric_name(active->fabric), all.text);
    return failure_set(
        &search->engine->failure, -ENETDOWN,
        "port %s:%d is %s; %s, or choose another with -d and -i: %s", asked->device, asked->number,
        asked->state,
        asked->fabric == RDMA_FABRIC_INFINIBAND
            ? "check its cable and that a subnet manager runs"
            : "check its cable and bring its network interface up ('rdma link' names it)",
        all.text);
}

int verbs_port_choose(struct engine *engine, const struct rdma_ports *ports,
                      const struct verbs_settings *settings, const struct verbs_hints *hints,
                      struct verbs_port *chosen)
{
    const struct search search = {engine, ports, settings, hints};
    unsigned best = 0;

    vector_for_each (port, &ports->list) {
        if (!is_asked_for(&search, port) || !port->active || !fabric_reaches(&search, port))
            continue;
        vector_for_each (gid, &port->gids) {
            bool allowed = settings->gid_index == VERBS_UNSET || settings->gid_index == gid->index;
            unsigned score = score_of(&search, port, gid);

            if (!allowed || !gid_reaches(&search, gid) || score <= best)
                continue;
            best = score;
            *chosen = (struct verbs_port){.gid = *gid,
                                          .number = port->number,
                                          .numa_node = port->numa_node,
                                          .fabric = port->fabric,
                                          .software = port->software};
            text_copy(chosen->device, sizeof(chosen->device), port->device);
            text_copy(chosen->driver, sizeof(chosen->driver), port->driver);
        }
    }
    return best ? 0 : explain_no_port(&search);
}

int verbs_port_find(struct engine *engine, const struct verbs_settings *settings,
                    const struct verbs_hints *hints, struct verbs_port *chosen)
{
    struct rdma_ports ports;
    int error = rdma_ports_read("", &ports);

    if (error)
        return error;
    error = verbs_port_choose(engine, &ports, settings, hints, chosen);
    rdma_ports_free(&ports);
    return error;
}
