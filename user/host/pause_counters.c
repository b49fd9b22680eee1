#include "host/pause_counters.h"

#include <fnmatch.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"

/* The kernel writes as many statistics as there are by then, whatever room the caller has. */
#define SPARE_ROOM 65536

static bool counts_pauses(const char *name)
{
    static const char *const patterns[] = {
        "[rt]x_prio[0-7]_pause",
        "[rt]x_global_pause", /* mlx5 */
        "[rt]x_pfc_frames",
        "[rt]x_pause_frames", /* bnxt */
        "[rt]x_priority_[0-7]_xoff.nic",
        "link_xoff_[rt]x.nic", /* ice */
    };

    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static bool ask(int fd, const char *interface, void *command)
{
    struct ifreq request = {.ifr_data = command};

    text_copy(request.ifr_name, sizeof(request.ifr_name), interface);
    return command && ioctl(fd, SIOCETHTOOL, &request) == 0;
}

static void read_statistics(int fd, const char *interface, uint32_t count,
                            struct pause_counters *counters)
{
    size_t room = (size_t)count + SPARE_ROOM;
    struct ethtool_gstrings *names = calloc(1, sizeof(*names) + room * ETH_GSTRING_LEN);
    struct ethtool_stats *values = calloc(1, sizeof(*values) + room * sizeof(uint64_t));

    if (names && values) {
        *names = (struct ethtool_gstrings){
            .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = count};
        *values = (struct ethtool_stats){.cmd = ETHTOOL_GSTATS, .n_stats = count};
    }
    if (!names || !values || !ask(fd, interface, names) || !ask(fd, interface, values) ||
        names->len != count || values->n_stats != count)
        count = 0;
    for (size_t i = 0; i < count && counters->count < PAUSE_COUNTER_LIMIT; i++) {
        struct pause_counter counter = {.value = values->data[i]};

        memcpy(counter.name, names->data + i * ETH_GSTRING_LEN, ETH_GSTRING_LEN);
        if (counts_pauses(counter.name))
            counters->items[counters->count++] = counter;
    }
    free(names);
    free(values);
}

void pause_counters_read(const char *interface, struct pause_counters *counters)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    counters->count = 0;
    if (fd < 0)
        return;
    if (ask(fd, interface, &driver) && driver.n_stats)
        read_statistics(fd, interface, driver.n_stats, counters);
    close(fd);
}
