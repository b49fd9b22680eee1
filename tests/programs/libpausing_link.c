/* Preloaded, it turns a veth's statistic "peer_ifindex" into mlx5's PFC counter, which grows by 7.
 */
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, ...)
{
    static unsigned reads;
    va_list arguments;

    va_start(arguments, request);
    struct ifreq *argument = va_arg(arguments, struct ifreq *);

    va_end(arguments);
    int result = (int)syscall(SYS_ioctl, fd, request, argument);

    if (result || request != SIOCETHTOOL)
        return result;
    struct ethtool_gstrings *names = (void *)argument->ifr_data;
    struct ethtool_stats *values = (void *)argument->ifr_data;

    if (names->cmd == ETHTOOL_GSTRINGS && strcmp((char *)names->data, "peer_ifindex") == 0)
        memcpy(names->data, "rx_prio3_pause", sizeof("rx_prio3_pause"));
    if (values->cmd == ETHTOOL_GSTATS)
        values->data[0] += 7 * reads++;
    return 0;
}
