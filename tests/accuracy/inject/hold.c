/* Injectors that make kernel code slow: a BPF program in it spins for `length`, and notes when. */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <bpf/libbpf.h>

#include "base/clock.h"
#include "hold.h"
#include "hold.skel.h"
#include "inject.h"

static volatile struct hold_order *order;

static struct hold_bpf *load_programs(const struct injection *injection)
{
    struct hold_bpf *skeleton = hold_bpf__open_and_load();
    inject_must(skeleton ? 0 : -1, "load the BPF programs");
    order = &skeleton->bss->order;
    order->cpu = injection->victim_cpu;
    return skeleton;
}

static void place_order(const struct injection *injection, uint64_t instant_ns)
{
    order->end_ns = 0;
    order->not_before_ns = instant_ns;
    order->length_ns = injection->length_ns;
}

static struct window await_window(const struct injection *injection)
{
    while (!order->end_ns)
        clock_sleep_ns(injection->period_ns / 2);
    return (struct window){order->start_ns, order->end_ns};
}

/* A packet socket's filter runs where Soft-RoCE sends. `path` names the link. */
static void prepare_slow_send(const struct injection *injection)
{
    int program = bpf_program__fd(load_programs(injection)->progs.hold_packet);
    int tap = inject_must(socket(AF_PACKET, SOCK_RAW, 0), "packet socket");
    inject_must(setsockopt(tap, SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)), "attach");
    struct sockaddr_ll link = {.sll_family = AF_PACKET,
                               .sll_protocol = htons(ETH_P_ALL),
                               .sll_ifindex = (int)if_nametoindex(injection->path)};
    inject_must(bind(tap, (struct sockaddr *)&link, sizeof(link)), injection->path);
}

static struct window slow_send(const struct injection *injection, uint64_t instant_ns)
{
    place_order(injection, instant_ns);
    inject_sleep_until(instant_ns + injection->period_ns / 2);
    return await_window(injection);
}

static void hook_tracepoint(const struct injection *injection)
{
    struct bpf_program *program = load_programs(injection)->progs.hold_tracepoint;
    inject_must(bpf_program__attach_raw_tracepoint(program, injection->tracepoint) ? 0 : -1,
                injection->tracepoint);
}

static void hook_printing(const struct injection *injection)
{
    inject_must(bpf_program__attach(load_programs(injection)->progs.hold_printing) ? 0 : -1,
                "console");
}

/* Writing `text` to `path` gives every CPU some work, in which it passes the hook. */
static struct window slow_write(const struct injection *injection, uint64_t instant_ns)
{
    place_order(injection, inject_sleep_until(instant_ns));
    inject_write(injection->path, injection->text);
    return await_window(injection);
}

/* Moves the victim to the injector's CPU by way of `tracepoint`, and unscored back again. */
static struct window slow_migration(const struct injection *injection, uint64_t instant_ns)
{
    place_order(injection, inject_sleep_until(instant_ns));
    inject_pin((pid_t)injection->victim, injection->cpu);
    struct window window = await_window(injection);
    inject_sleep_until(window.end_ns + injection->period_ns / 4);
    inject_pin((pid_t)injection->victim, injection->victim_cpu);
    return window;
}

const struct injector inject_slow_send = {"slow-send", prepare_slow_send, slow_send};
const struct injector inject_slow_write = {"slow-write", hook_tracepoint, slow_write};
const struct injector inject_slow_print = {"slow-print", hook_printing, slow_write};
const struct injector inject_migration = {"migration", hook_tracepoint, slow_migration};
