/* A host as no rig has it: InfiniBand, two RoCE cards with both RoCE versions, and Soft-RoCE. */
#include "loop/engines/verbs/verbs_port.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "unit.h"

static struct in6_addr ip(const char *text)
{
    struct in6_addr address;

    ck_assert_int_eq(inet_pton(AF_INET6, text, &address), 1);
    return address;
}

/* A RoCE card lists each address twice, first as v1. */
static void add_port(struct rdma_ports *ports, const char *device, enum rdma_fabric fabric,
                     bool active, const char *const *addresses)
{
    struct rdma_port_info port = {
        .number = 1, .fabric = fabric, .active = active, .software = text_equal(device, "a_rxe")};
    bool is_roce = fabric == RDMA_FABRIC_ROCE;

    text_copy(port.device, sizeof(port.device), device);
    text_copy(port.state, sizeof(port.state), active ? "ACTIVE" : "INIT");
    for (int i = 0; addresses[i >> is_roce]; i++) {
        struct rdma_gid gid = {ip(addresses[i >> is_roce]), i, is_roce ? 1 + i % 2 : 0, ""};

        ck_assert_int_eq(vector_push(&port.gids, gid), 0);
    }
    ck_assert_int_eq(vector_push(&ports->list, port), 0);
}

/* "mlx5_2 3", or the failure. */
static const char *choice(const char *device, int gid_index, struct verbs_hints hints)
{
    static struct engine engine;
    struct verbs_settings settings = verbs_settings_default();
    struct rdma_ports ports = {0};
    struct verbs_port port;

    add_port(&ports, "a_rxe", RDMA_FABRIC_ROCE, true, (const char *[]){"::ffff:10.9.0.1", NULL});
    add_port(&ports, "mlx5_0", RDMA_FABRIC_INFINIBAND, false, (const char *[]){"fe80::a", NULL});
    add_port(&ports, "mlx5_2", RDMA_FABRIC_ROCE, true,
             (const char *[]){"fe80::2", "::ffff:10.2.0.1", NULL});
    add_port(&ports, "mlx5_3", RDMA_FABRIC_ROCE, true,
             (const char *[]){"fe80::3", "::ffff:10.3.0.1", "2001:db8::1", NULL});
    engine.failure = (struct failure){0};
    settings.device = device;
    settings.gid_index = gid_index;
    if (!verbs_port_choose(&engine, &ports, &settings, &hints, &port))
        failure_set(&engine.failure, 0, "%s %d", port.device, port.gid.index);
    rdma_ports_free(&ports);
    return engine.failure.text;
}

static const char *choice_for_peer(const char *device, const char *gid, enum rdma_gid_type type)
{
    const struct verbs_address peer = {.gid = ip(gid),
                                       .gid_type = type,
                                       .fabric = type == RDMA_GID_PLAIN ? RDMA_FABRIC_INFINIBAND
                                                                        : RDMA_FABRIC_ROCE};

    return choice(device, VERBS_UNSET, (struct verbs_hints){.peer = &peer});
}

#define ASSERT_SAYS(text, part) ck_assert_msg(strstr(text, part), "%s", text)

START_TEST(the_default_is_routable_roce_v2_on_active_hardware)
{
    ck_assert_str_eq(choice(NULL, VERBS_UNSET, (struct verbs_hints){0}), "mlx5_2 3");
    ck_assert_str_eq(choice("mlx5_3", VERBS_UNSET, (struct verbs_hints){0}), "mlx5_3 3");
    ck_assert_str_eq(choice(NULL, 5, (struct verbs_hints){0}), "mlx5_3 5");
}

START_TEST(the_control_connection_shows_the_way)
{
    const struct in6_addr local = ip("2001:db8::1");
    const struct in6_addr peer = ip("::ffff:10.3.0.77");

    ck_assert_str_eq(choice(NULL, VERBS_UNSET, (struct verbs_hints){.local_ip = &local}),
                     "mlx5_3 5");
    ck_assert_str_eq(choice(NULL, VERBS_UNSET, (struct verbs_hints){.peer_ip = &peer}), "mlx5_3 3");
}

START_TEST(a_responder_matches_its_peer)
{
    ck_assert_str_eq(choice_for_peer(NULL, "::ffff:10.3.0.2", RDMA_GID_ROCE_V2), "mlx5_3 3");
    ck_assert_str_eq(choice_for_peer(NULL, "::ffff:10.2.0.2", RDMA_GID_ROCE_V1), "mlx5_2 2");
    ck_assert_str_eq(choice_for_peer("mlx5_3", "fe80::9", RDMA_GID_ROCE_V2), "mlx5_3 1");
    ck_assert_str_eq(choice_for_peer(NULL, "::ffff:10.9.0.1", RDMA_GID_ROCE_V2), "a_rxe 1");
}

START_TEST(each_failure_says_what_there_is)
{
    ASSERT_SAYS(choice("mlx5_0", VERBS_UNSET, (struct verbs_hints){0}),
                "port mlx5_0:1 is INIT; check its cable and that a subnet manager runs");
    ASSERT_SAYS(choice_for_peer("mlx5_2", "fe80::b", RDMA_GID_PLAIN),
                "the peer's port is InfiniBand and mlx5_2:1 is RoCE");
    ASSERT_SAYS(choice_for_peer("a_rxe", "2001:db8::2", RDMA_GID_ROCE_V2),
                "it has 0 (RoCE v1, 10.9.0.1), 1 (RoCE v2, 10.9.0.1)");
}

UNIT_SUITE(verbs_port, the_default_is_routable_roce_v2_on_active_hardware,
           the_control_connection_shows_the_way, a_responder_matches_its_peer,
           each_failure_says_what_there_is)
