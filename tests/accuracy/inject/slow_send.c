/*
 * Holds up one outgoing packet inside the network stack, where Soft-RoCE sends it: the filter of a
 * packet socket spins for `length` and notes when it did. `path` names the link.
 */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <bpf/libbpf.h>

#include "base/clock.h"
#include "inject.h"
#include "slow_send.h"
#include "slow_send.skel.h"

static volatile struct slow_send_order *order;

static void prepare_slow_send(const struct settings *settings)
{
    struct slow_send_bpf *filter = slow_send_bpf__open_and_load();
    must(filter ? 0 : -1, "load the filter");
    order = &filter->bss->order;

    int tap = must(socket(AF_PACKET, SOCK_RAW, 0), "packet socket");
    int program = bpf_program__fd(filter->progs.hold_packet);
    must(setsockopt(tap, SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)), "attach");
    struct sockaddr_ll link = {.sll_family = AF_PACKET,
                               .sll_protocol = htons(ETH_P_ALL),
                               .sll_ifindex = (int)if_nametoindex(settings->path)};
    must(bind(tap, (struct sockaddr *)&link, sizeof(link)), settings->path);
}

static struct window slow_send(const struct settings *settings, uint64_t instant_ns)
{
    order->end_ns = 0;
    order->not_before_ns = instant_ns;
    order->length_ns = settings->length_ns;
    sleep_until(instant_ns + settings->period_ns / 2);
    while (!order->end_ns)
        clock_sleep_ns(settings->period_ns / 2);
    return (struct window){order->start_ns, order->end_ns};
}

const struct injector inject_slow_send = {"slow-send", prepare_slow_send, slow_send};
