/* How the verbs engine is asked to use its device. */
#pragma once

#include <stdbool.h>

#include "loop/settings.h"

#define VERBS_UNSET (-1)

/* The numbers of these two cross the network: only append. */
enum connection {
    CONNECTION_RC,
    CONNECTION_UC,
    CONNECTION_UD,
    CONNECTION_SRD, /* EFA's reliable datagrams */
    CONNECTION_COUNT
};

enum atomic_type {
    ATOMIC_FETCH_AND_ADD,
    ATOMIC_COMPARE_AND_SWAP,
    ATOMIC_TYPE_COUNT
};

/* By their enums, and NULL-terminated. */
extern const char *const connection_names[];
extern const char *const atomic_type_names[];

/* Both ends use these; a server takes from its client those that it was not given. */
enum verbs_parameter {
    VERBS_CONNECTION,
    VERBS_RDMA_CM,
    VERBS_EVENTS,
    VERBS_ATOMIC_TYPE,
    VERBS_INLINE_BYTES,
    VERBS_QP_TIMEOUT,
    VERBS_SERVICE_LEVEL,
    VERBS_TRAFFIC_CLASS,
    VERBS_HOP_LIMIT,
    VERBS_RECEIVE_DEPTH,
    VERBS_STRICT_ORDERING,
    VERBS_PARAMETER_COUNT
};

struct verbs_parameter_info {
    const char *flag;
    int fallback;
    bool must_agree;
};

extern const struct verbs_parameter_info verbs_parameters[VERBS_PARAMETER_COUNT];
/* Whether the parameter's flag takes that value. */
bool verbs_parameter_allows(enum verbs_parameter parameter, uint64_t value);

/* Any number may be VERBS_UNSET. */
struct verbs_settings {
    const char *device; /* may be NULL */
    int port;
    int gid_index;
    int pkey_index;
    int mtu_bytes;
    int completion_vector;
    int prefers_ipv6; /* 0 or 1 */
    int parameters[VERBS_PARAMETER_COUNT];
};

/* The flags that fill in a struct verbs_settings. */
extern const struct engine_option_set verbs_option_set;

struct verbs_settings verbs_settings_default(void);
/* What the run's flags ask for. */
struct verbs_settings verbs_settings_of(const struct run_settings *run);
/* What was given, or else the parameter's fallback. */
int verbs_parameter(const struct verbs_settings *settings, enum verbs_parameter parameter);
/* Why the settings cannot go with the operation, or NULL if they can. */
const char *verbs_settings_conflict(const struct verbs_settings *settings,
                                    enum operation operation);
