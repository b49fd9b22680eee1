#include "commands/serve/client_command.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/rdma.h"
#include "host/tcp.h"
#include "loop/engine_table.h"
#include "loop/engines/verbs/verbs_settings.h"

/* 0 for an address that no other host can use. */
static int merit_of(const struct ifaddrs *entry, const struct rdma_ports *ports, const char *device)
{
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)entry->ifa_addr;
    struct in6_addr ip;
    int rdma_merit = 0;

    if (!six || !(entry->ifa_flags & IFF_UP) || entry->ifa_flags & IFF_LOOPBACK)
        return 0;
    bool is_ipv4 = six->sin6_family == AF_INET;

    if (!is_ipv4 && (six->sin6_family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr)))
        return 0;
    rdma_ip_of(entry->ifa_addr, &ip);
    vector_for_each (port, &ports->list) {
        if (port->active && rdma_port_has_ip(port, &ip) &&
            (!device || text_equal(port->device, device)))
            rdma_merit = MAX(rdma_merit, 1 + (port->fabric == RDMA_FABRIC_INFINIBAND));
    }
    return 1 + is_ipv4 + 2 * rdma_merit;
}

/* The RDMA port's address, if it has one. A client might not resolve this host's name. */
static struct tcp_name best_address(const struct rdma_ports *ports, const char *device)
{
    struct tcp_name best = {"localhost"};
    struct ifaddrs *list = NULL;
    int best_merit = 0;

    if (getifaddrs(&list))
        return best;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        struct sockaddr_storage address = {0};
        int merit = merit_of(entry, ports, device);

        if (merit <= best_merit)
            continue;
        memcpy(&address, entry->ifa_addr,
               entry->ifa_addr->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                     : sizeof(struct sockaddr_in6));
        best = tcp_name_of(&address);
        best_merit = merit;
    }
    freeifaddrs(list);
    return best;
}

void client_command_print(const struct loop_flags *flags, bool token_is_new, int listener)
{
    const struct run_settings *settings = &flags->run.settings;
    struct sockaddr_storage bound = {0};
    struct rdma_ports ports = {0};
    const struct engine_type *engine =
        settings->engine ? settings->engine : engine_choose(&(struct engine_needs){0});
    bool one_host = engine->flags & ENGINE_ONE_HOST;

    tcp_addresses(listener, &bound, NULL);
    rdma_ports_read("", &ports);
    struct tcp_name host = tcp_name_of(&bound);

    if (text_equal(host.text, "::") || text_equal(host.text, "0.0.0.0"))
        host = one_host ? (struct tcp_name){"localhost"}
                        : best_address(&ports, verbs_settings_of(settings).device);
    rdma_ports_free(&ports);
    printf("listening on port %u; %s:\n\n    sudo whylat run %s", tcp_port_of(&bound),
           !one_host          ? "on the client, run"
           : settings->engine ? "on this host, run"
                              : "no RDMA port is active, so on this host, run",
           host.text);
    if (tcp_port_of(&bound) != RUN_DEFAULT_PORT)
        printf(" -p %u", tcp_port_of(&bound));
    if (engine_number(engine))
        printf(" --transport %s", engine->name);
    /* A token that the user chose outlives this server, and stays out of its log. */
    printf(" --token %s\n\n", token_is_new ? settings->token : "\"$" TOKEN_VARIABLE "\"");
    fflush(stdout);
}
