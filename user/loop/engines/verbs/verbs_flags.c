/* The verbs engine's own flags. Each has perftest's name and meaning. */
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "loop/engines/verbs/verbs_address.h"

#define FIELD(member) offsetof(struct verbs_settings, member)
#define PARAMETER(parameter) (FIELD(parameters) + (parameter) * sizeof(int))

_Static_assert(sizeof(struct verbs_settings) <= ENGINE_SETTINGS_BYTES, "the settings must fit");

static const char *refuse_connection(const char *text)
{
    static const char *const unsupported[] = {"XRC", "DC", "RawEth"};

    for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
        if (strcasecmp(text, unsupported[i]) == 0)
            return "is not supported: use RC, UC, UD or SRD";
    }
    return NULL;
}

static const char *refuse_mtu(const char *text)
{
    uint64_t bytes = 0;

    return parse_bytes(text, &bytes) || !verbs_is_mtu(bytes)
               ? "is not an MTU: give 256, 512, 1024, 2048 or 4096"
               : NULL;
}

static const struct engine_option options[] = {
    {"ib-dev", 'd', ENGINE_OPTION_TEXT, FIELD(device), "DEVICE",
     .doc = "The RDMA device (default: the likeliest to reach the peer)"},
    {"ib-port", 'i', ENGINE_OPTION_NUMBER, FIELD(port), "N",
     .doc = "Its port (default: an active one)", .min = 1, .max = UINT8_MAX},
    {"gid-index", 'x', ENGINE_OPTION_NUMBER, FIELD(gid_index), "N",
     .doc = "The GID (default: a routable RoCE v2 one; none on InfiniBand)", .max = INT32_MAX},
    {"ipv6", 0, ENGINE_OPTION_SWITCH, FIELD(prefers_ipv6), .doc = "Prefer an IPv6 GID"},
    {"mtu", 'm', ENGINE_OPTION_BYTES, FIELD(mtu_bytes), "BYTES",
     .doc = "The largest MTU to use (default: the smaller port's)", .min = 256, .max = 4096,
     .refuse = refuse_mtu},
    {"inline_size", 'I', ENGINE_OPTION_BYTES, PARAMETER(VERBS_INLINE_BYTES), "BYTES",
     .doc = "Send messages up to this size inline (default: 220)", .max = 1 << 20},
    {"connection", 'c', ENGINE_OPTION_CHOICE, PARAMETER(VERBS_CONNECTION), "RC|UC|UD|SRD",
     .doc = "UC has write and send, UD and SRD only send (default: RC; SRD on EFA)",
     .max = CONNECTION_COUNT - 1, .choices = connection_names, .refuse = refuse_connection},
    {"rdma_cm", 'R', ENGINE_OPTION_SWITCH, PARAMETER(VERBS_RDMA_CM),
     .doc = "Connect through rdma_cm", .max = 1},
    {"events", 'e', ENGINE_OPTION_SWITCH, PARAMETER(VERBS_EVENTS),
     .doc = "Sleep until a completion event; not for writes", .max = 1},
    {"vector", 'X', ENGINE_OPTION_NUMBER, FIELD(completion_vector), "N",
     .doc = "The completion vector for -e (default: one that interrupts the loop's CPU)",
     .max = UINT16_MAX},
    {"qp-timeout", 'u', ENGINE_OPTION_NUMBER, PARAMETER(VERBS_QP_TIMEOUT), "N",
     .doc = "Retransmit after 4.096 us x 2^N (default: 14)", .max = 31},
    {"sl", 'S', ENGINE_OPTION_NUMBER, PARAMETER(VERBS_SERVICE_LEVEL), "N",
     .doc = "The service level (default: 0)", .max = 15},
    {"tclass", 0, ENGINE_OPTION_NUMBER, PARAMETER(VERBS_TRAFFIC_CLASS), "N",
     .doc = "The traffic class, or with -R the type of service", .max = UINT8_MAX},
    {"tos", .letter = 'T'},
    {"hop_limit", 'L', ENGINE_OPTION_NUMBER, PARAMETER(VERBS_HOP_LIMIT), "N",
     .doc = "The hop limit (default: 64)", .min = 1, .max = UINT8_MAX},
    {"pkey_index", 0, ENGINE_OPTION_NUMBER, FIELD(pkey_index), "N",
     .doc = "The partition key's index (default: 0)", .max = UINT16_MAX},
    {"rx-depth", 'r', ENGINE_OPTION_NUMBER, PARAMETER(VERBS_RECEIVE_DEPTH), "N",
     .doc = "Receives to keep posted (default: 16)", .min = 2, .max = 16384},
    {"atomic_type", 'A', ENGINE_OPTION_CHOICE, PARAMETER(VERBS_ATOMIC_TYPE),
     "FETCH_AND_ADD|CMP_AND_SWAP", .doc = "The atomic (default: the first)",
     .max = ATOMIC_TYPE_COUNT - 1, .choices = atomic_type_names},
    {"disable_pcie_relaxed", 0, ENGINE_OPTION_SWITCH, PARAMETER(VERBS_STRICT_ORDERING),
     .doc = "No PCIe relaxed ordering (writes never use it)", .max = 1},
    {0},
};

static void set_defaults(void *settings)
{
    const struct verbs_settings defaults = verbs_settings_default();

    memcpy(settings, &defaults, sizeof(defaults));
}

const struct engine_option_set verbs_option_set = {"Verbs, with perftest's meanings:", options,
                                                   set_defaults};

bool verbs_parameter_allows(enum verbs_parameter parameter, uint64_t value)
{
    for (const struct engine_option *option = options; option->name; option++) {
        if (option->offset == PARAMETER(parameter))
            return value >= (uint64_t)option->min && value <= (uint64_t)option->max;
    }
    return false;
}
