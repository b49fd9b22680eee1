#include "loop/engines/verbs/verbs_address.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>

#define FIRST_MULTICAST_LID 0xc000
#define FIRST_ORDINARY_QPN 2 /* 0 and 1 manage an InfiniBand or RoCE fabric */
#define FIELD(member, name, max)                                                                   \
    {                                                                                              \
        name, offsetof(struct verbs_address, member), max                                          \
    }

/*
 * On the wire: the GID, these fields, then each parameter plus one, all as big-endian 64-bit
 * numbers. A later release may append to that; what follows is ignored.
 */
static const struct field {
    const char *name;
    size_t offset;
    uint64_t max;
} fields[] = {
    FIELD(buffer, "buffer address", UINT64_MAX),
    FIELD(buffer_bytes, "buffer length", RUN_MESSAGE_LIMIT),
    FIELD(rkey, "remote key", UINT32_MAX),
    FIELD(qpn, "queue pair number", VERBS_24_BITS),
    FIELD(psn, "packet sequence number", VERBS_24_BITS),
    FIELD(lid, "LID", UINT16_MAX),
    FIELD(mtu_bytes, "MTU", 4096),
    FIELD(fabric, "link type", RDMA_FABRIC_COUNT - 1),
    FIELD(gid_type, "GID type", RDMA_GID_ROCE_V2),
    FIELD(uses_gid, "GID flag", 1),
    FIELD(cm_port, "rdma_cm port", UINT16_MAX),
    FIELD(cm_cookie, "rdma_cm cookie", UINT64_MAX),
};

#define ENCODED_BYTES                                                                              \
    (sizeof(struct in6_addr) + (ARRAY_SIZE(fields) + VERBS_PARAMETER_COUNT) * sizeof(uint64_t))
_Static_assert(ENCODED_BYTES <= ENGINE_ADDRESS_BYTES, "the address must fit");

static uint8_t *put_number(uint8_t *out, uint64_t number)
{
    number = htobe64(number);
    return mempcpy(out, &number, sizeof(number));
}

static uint64_t take_number(const uint8_t **in)
{
    uint64_t number = 0;

    memcpy(&number, *in, sizeof(number));
    *in += sizeof(number);
    return be64toh(number);
}

void verbs_address_encode(const struct verbs_address *address, struct engine_address *encoded)
{
    uint8_t *out = mempcpy(encoded->bytes, &address->gid, sizeof(address->gid));

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        out = put_number(out, *(const uint64_t *)((const char *)address + fields[i].offset));
    for (int i = 0; i < VERBS_PARAMETER_COUNT; i++)
        out = put_number(out, (uint64_t)address->parameters[i] + 1);
    encoded->length = ENCODED_BYTES;
}

const char *verbs_address_decode(const struct engine_address *encoded,
                                 struct verbs_address *address)
{
    const uint8_t *in = encoded->bytes + sizeof(address->gid);

    if (encoded->length < ENCODED_BYTES)
        return "length";
    memcpy(&address->gid, encoded->bytes, sizeof(address->gid));
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        uint64_t number = take_number(&in);

        if (number > fields[i].max)
            return fields[i].name;
        *(uint64_t *)((char *)address + fields[i].offset) = number;
    }
    for (int i = 0; i < VERBS_PARAMETER_COUNT; i++) {
        uint64_t number = take_number(&in);

        if (number && !verbs_parameter_allows(i, number - 1))
            return verbs_parameters[i].flag;
        address->parameters[i] = (int)number - 1;
    }
    if (!verbs_is_mtu(address->mtu_bytes))
        return "MTU";
    return address->buffer > UINT64_MAX - address->buffer_bytes ? "buffer address" : NULL;
}

static bool is_unicast(const struct in6_addr *gid)
{
    uint32_t ipv4 = ntohl(gid->s6_addr32[3]);

    if (IN6_IS_ADDR_V4MAPPED(gid))
        return ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST && !IN_MULTICAST(ipv4);
    return !IN6_IS_ADDR_UNSPECIFIED(gid) && !IN6_IS_ADDR_MULTICAST(gid);
}

const char *verbs_address_unroutable(const struct verbs_address *address, bool uses_gid)
{
    bool reserves_qpns =
        address->fabric == RDMA_FABRIC_INFINIBAND || address->fabric == RDMA_FABRIC_ROCE;

    if ((reserves_qpns && address->qpn < FIRST_ORDINARY_QPN) || address->qpn >= VERBS_24_BITS)
        return "queue pair number";
    if (address->lid >= FIRST_MULTICAST_LID || (!uses_gid && !address->lid))
        return "LID";
    return uses_gid && !is_unicast(&address->gid) ? "GID" : NULL;
}

bool verbs_is_mtu(uint64_t bytes)
{
    return bytes >= 256 && bytes <= 4096 && !(bytes & (bytes - 1));
}
