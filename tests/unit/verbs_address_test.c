#include "loop/engines/verbs/verbs_address.h"

#include <arpa/inet.h>
#include <string.h>

#include "unit.h"

static struct verbs_address valid_address(void)
{
    struct verbs_address address = {.buffer = 0x7f0000001000,
                                    .buffer_bytes = 2,
                                    .rkey = UINT32_MAX,
                                    .qpn = 17,
                                    .psn = VERBS_24_BITS,
                                    .lid = 3,
                                    .mtu_bytes = 4096};

    inet_pton(AF_INET6, "::ffff:192.0.2.1", &address.gid);
    memcpy(address.parameters, verbs_settings_default().parameters, sizeof(address.parameters));
    address.parameters[VERBS_SERVICE_LEVEL] = 15;
    return address;
}

static const char *verdict_on(const struct verbs_address *address)
{
    struct engine_address encoded;
    struct verbs_address decoded;

    verbs_address_encode(address, &encoded);
    const char *field = verbs_address_decode(&encoded, &decoded);
    if (field)
        return field;
    ck_assert_mem_eq(&decoded, address,
                     offsetof(struct verbs_address, parameters) + sizeof(decoded.parameters));
    field = verbs_address_unroutable(&decoded, decoded.uses_gid);
    return field ? field : "valid";
}

#define VERDICT_WITH(change)                                                                       \
    ({                                                                                             \
        struct verbs_address changed = valid_address();                                            \
        changed.change;                                                                            \
        verdict_on(&changed);                                                                      \
    })

START_TEST(each_field_out_of_range_is_named)
{
    ck_assert_str_eq(VERDICT_WITH(cm_cookie = UINT64_MAX), "valid");
    ck_assert_str_eq(VERDICT_WITH(buffer = UINT64_MAX), "buffer address");
    ck_assert_str_eq(VERDICT_WITH(buffer_bytes = 1ULL << 31), "buffer length");
    ck_assert_str_eq(VERDICT_WITH(rkey++), "remote key");
    ck_assert_str_eq(VERDICT_WITH(qpn = 1), "queue pair number");
    ck_assert_str_eq(VERDICT_WITH(qpn = VERBS_24_BITS), "queue pair number");
    ck_assert_str_eq(VERDICT_WITH(psn++), "packet sequence number");
    ck_assert_str_eq(VERDICT_WITH(lid = 0), "LID");
    ck_assert_str_eq(VERDICT_WITH(lid = 0xc000), "LID");
    ck_assert_str_eq(VERDICT_WITH(mtu_bytes = 1500), "MTU");
    ck_assert_str_eq(VERDICT_WITH(fabric = RDMA_FABRIC_COUNT), "link type");
    ck_assert_str_eq(VERDICT_WITH(qpn = 1; changed.fabric = RDMA_FABRIC_IWARP), "valid");
    ck_assert_str_eq(VERDICT_WITH(gid_type = 3), "GID type");
    ck_assert_str_eq(VERDICT_WITH(cm_port = 65536), "rdma_cm port");
    ck_assert_str_eq(VERDICT_WITH(parameters[VERBS_CONNECTION] = CONNECTION_COUNT), "-c");
    ck_assert_str_eq(VERDICT_WITH(parameters[VERBS_RECEIVE_DEPTH] = 0), "-r");
    ck_assert_str_eq(VERDICT_WITH(parameters[VERBS_EVENTS] = -2), "-e");
}

START_TEST(a_gid_must_be_one_ports)
{
    static const char *const gids[] = {"::", "ff02::1", "::ffff:0.0.0.0", "::ffff:224.0.0.1",
                                       "::ffff:255.255.255.255"};
    struct verbs_address address = valid_address();

    address.uses_gid = true;
    ck_assert_str_eq(verdict_on(&address), "valid");
    for (size_t i = 0; i < ARRAY_SIZE(gids); i++) {
        inet_pton(AF_INET6, gids[i], &address.gid);
        ck_assert_str_eq(verdict_on(&address), "GID");
    }
}

START_TEST(a_later_release_may_append_but_nothing_may_be_missing)
{
    struct verbs_address address = valid_address();
    struct engine_address encoded = {0};

    verbs_address_encode(&address, &encoded);
    encoded.length++;
    ck_assert_ptr_null(verbs_address_decode(&encoded, &address));
    encoded.length -= 2;
    ck_assert_str_eq(verbs_address_decode(&encoded, &address), "length");
}

UNIT_SUITE(verbs_address, each_field_out_of_range_is_named, a_gid_must_be_one_ports,
           a_later_release_may_append_but_nothing_may_be_missing)
