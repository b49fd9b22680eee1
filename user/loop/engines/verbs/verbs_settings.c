#include "loop/engines/verbs/verbs_settings.h"

#include <stddef.h>
#include <string.h>

const char *const connection_names[] = {"RC", "UC", "UD", "SRD", NULL};
const char *const atomic_type_names[] = {"FETCH_AND_ADD", "CMP_AND_SWAP", NULL};

const struct verbs_parameter_info verbs_parameters[VERBS_PARAMETER_COUNT] = {
    [VERBS_CONNECTION] = {"-c", CONNECTION_RC, true},
    [VERBS_RDMA_CM] = {"-R", 0, true},
    [VERBS_EVENTS] = {"-e", 0, true},
    [VERBS_ATOMIC_TYPE] = {"-A", ATOMIC_FETCH_AND_ADD, false},
    /* Unless it is given: as much of this as the device grants. */
    [VERBS_INLINE_BYTES] = {"-I", 220, false},
    [VERBS_QP_TIMEOUT] = {"-u", 14, false},
    [VERBS_SERVICE_LEVEL] = {"-S", 0, false},
    [VERBS_TRAFFIC_CLASS] = {"--tclass", 0, false},
    [VERBS_HOP_LIMIT] = {"-L", 64, false},
    [VERBS_RECEIVE_DEPTH] = {"-r", 16, false},
    [VERBS_STRICT_ORDERING] = {"--disable_pcie_relaxed", 0, false},
};

struct verbs_settings verbs_settings_default(void)
{
    struct verbs_settings settings = {
        .port = VERBS_UNSET,
        .gid_index = VERBS_UNSET,
        .pkey_index = VERBS_UNSET,
        .mtu_bytes = VERBS_UNSET,
        .completion_vector = VERBS_UNSET,
    };

    for (int i = 0; i < VERBS_PARAMETER_COUNT; i++)
        settings.parameters[i] = VERBS_UNSET;
    return settings;
}

struct verbs_settings verbs_settings_of(const struct run_settings *run)
{
    struct verbs_settings settings = verbs_settings_default();

    if (run->engine_settings.owner == &verbs_option_set)
        memcpy(&settings, run->engine_settings.bytes, sizeof(settings));
    return settings;
}

int verbs_parameter(const struct verbs_settings *settings, enum verbs_parameter parameter)
{
    int value = settings->parameters[parameter];

    return value == VERBS_UNSET ? verbs_parameters[parameter].fallback : value;
}

const char *verbs_settings_conflict(const struct verbs_settings *settings, enum operation operation)
{
    enum connection connection = verbs_parameter(settings, VERBS_CONNECTION);

    if (connection == CONNECTION_UD && operation != OPERATION_SEND)
        return "UD carries only sends; add --op send, or use -c RC";
    if (connection == CONNECTION_SRD && operation != OPERATION_SEND)
        return "on EFA (-c SRD) whylat measures only sends; give --op send";
    if (connection == CONNECTION_SRD && verbs_parameter(settings, VERBS_RDMA_CM))
        return "rdma_cm does not work on EFA (-c SRD); leave out -R";
    if (connection == CONNECTION_UC && operation != OPERATION_SEND && operation != OPERATION_WRITE)
        return "UC carries only writes and sends; reads and atomics need -c RC";
    if (connection == CONNECTION_UC && verbs_parameter(settings, VERBS_RDMA_CM))
        return "rdma_cm cannot set up a UC connection; leave out -R, or use -c RC";
    if (operation == OPERATION_WRITE && verbs_parameter(settings, VERBS_EVENTS))
        return "a write raises no event where it arrives; use -e with --op send, read or atomic";
    return NULL;
}
