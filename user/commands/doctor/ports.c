/* The RDMA ports, and what keeps `run` from using each. */
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "commands/doctor/doctor.h"
#include "host/rdma.h"
#include "host/rdma_counters.h"
#include "host/small_file.h"
#include "model/host_keys.h"

/* A link's name may hold any byte but '/', ':' and white space. */
static bool is_plain_word(const char *text)
{
    for (const char *letter = text; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("_-.", *letter))
            return false;
    return isalnum((unsigned char)*text);
}

/* "uverbs0" for the device that it opens. */
static bool find_verbs_file(const char *root, const char *device, char *out, size_t size)
{
    char text[PATH_MAX];
    glob_t folders;
    bool found = false;

    snprintf(text, sizeof(text), "%s/sys/class/infiniband_verbs/uverbs[0-9]*", root);
    if (glob(text, 0, NULL, &folders) == 0) {
        for (size_t i = 0; i < folders.gl_pathc && !found; i++) {
            small_file_text(text, sizeof(text), "%s/ibdev", folders.gl_pathv[i]);
            found = text_equal(text, device);
            text_copy(out, size, strrchr(folders.gl_pathv[i], '/') + 1);
        }
    }
    globfree(&folders);
    return found;
}

static void find_link_problem(const struct rdma_port_info *info, struct names *names,
                              struct checkup_port *port)
{
    if (info->fabric == RDMA_FABRIC_INFINIBAND && text_equal(info->state, "INIT")) {
        port->problem = "no subnet manager has set the port up: start one on the fabric";
        port->command = "sudo systemctl start opensm";
    } else if (!info->active && is_plain_word(info->netdev)) {
        port->problem = "the port is down: bring its link up, and check the cable";
        port->command = names_format(names, "sudo ip link set %s up", info->netdev);
    } else if (!info->active) {
        port->problem = "the port is down: check the cable and the switch";
    } else if (info->fabric == RDMA_FABRIC_ROCE && info->gids.count == 0) {
        port->problem = "the port has no GID: give its link an IP address";
    }
}

static void find_access_problem(const char *root, struct names *names, struct checkup_port *port)
{
    char file[32];
    char path[PATH_MAX];

    if (!find_verbs_file(root, port->device, file, sizeof(file))) {
        port->problem = "the kernel does not offer the device to programs: load ib_uverbs";
        port->command = "sudo modprobe ib_uverbs";
        return;
    }
    snprintf(path, sizeof(path), "%s/dev/infiniband/%s", root, file);
    if (access(path, R_OK | W_OK) == 0)
        return;
    port->problem =
        names_format(names,
                     errno == ENOENT ? "/dev/infiniband/%s is missing: give a container the device"
                                     : "this user may not open /dev/infiniband/%s: use sudo, or "
                                       "install the udev rules of rdma-core",
                     file);
}

static int list_gids_and_counters(const char *root, const struct rdma_port_info *info,
                                  struct names *names, struct checkup_port *port)
{
    static const char *const types[] = {
        [RDMA_GID_ROCE_V1] = "RoCE v1", [RDMA_GID_ROCE_V2] = "RoCE v2"};
    struct rdma_counters counters = {0};
    int error = 0;

    vector_for_each (gid, &info->gids) {
        struct checkup_gid listed = {
            .type = types[gid->type],
            .address = names_intern(names, rdma_gid_address_text(&gid->address).text),
            .netdev = names_intern(names, gid->netdev),
            .index = gid->index};

        error |= vector_push(&port->gids, listed);
    }
    rdma_counters_open(&counters, root, info->device, info->number);
    for (size_t i = 0; i < counters.count; i++)
        error |= vector_push(&port->counters, counters.items[i].name);
    rdma_counters_close(&counters);
    return error;
}

static int add_port(const char *root, const struct rdma_port_info *info, struct checkup *checkup)
{
    struct names *names = checkup->names;
    const struct checkup_port described = {.device = names_intern(names, info->device),
                                           .driver = names_intern(names, info->driver),
                                           .netdev = names_intern(names, info->netdev),
                                           .fabric = rdma_fabric_name(info->fabric),
                                           .state = names_intern(names, info->state),
                                           .rate = names_intern(names, info->rate),
                                           .number = info->number,
                                           .numa_node = info->numa_node,
                                           .software = info->software};

    if (vector_push(&checkup->ports, described))
        return -ENOMEM;
    struct checkup_port *port = &checkup->ports.items[checkup->ports.count - 1];
    find_link_problem(info, names, port);
    if (!port->problem)
        find_access_problem(root, names, port);
    return list_gids_and_counters(root, info, names, port);
}

/* One active port on the CPU's own node is enough. */
static struct checkup_line judge_distance(const char *root, const struct rdma_ports *ports,
                                          const struct checkup *checkup)
{
    int64_t node = facts_get_number(&checkup->facts, HOST_NUMA_NODE, -1);
    struct checkup_line line = {"rdma_numa", "unavailable", NULL, FINDING_UNAVAILABLE};
    char cpus[128];

    vector_for_each (port, &ports->list) {
        if (!port->active || port->numa_node < 0 || node < 0 || line.state == FINDING_FINE)
            continue;
        small_file_text(cpus, sizeof(cpus), "%s/sys/devices/system/node/node%d/cpulist", root,
                        port->numa_node);
        line.state = port->numa_node == node ? FINDING_FINE : FINDING_JITTER;
        line.text = line.state == FINDING_FINE
                        ? names_format(checkup->names, "%s is on the same NUMA node", port->device)
                        : names_format(checkup->names,
                                       "%s is on NUMA node %d, so every message crosses between "
                                       "nodes: run the loop on that node%s%s",
                                       port->device, port->numa_node, *cpus ? ", cpu " : "", cpus);
    }
    return line;
}

int doctor_examine_ports(const char *root, struct checkup *checkup)
{
    struct rdma_ports ports = {0};
    int error = rdma_ports_read(root, &ports);

    vector_for_each (info, &ports.list)
        if (!error)
            error = add_port(root, info, checkup);
    if (!error)
        error = vector_push(&checkup->jitter, judge_distance(root, &ports, checkup));
    rdma_ports_free(&ports);
    return error;
}
