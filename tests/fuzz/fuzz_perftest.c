/* Each message of perftest's handshake, and our own verbs address: what is accepted is in range. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "loop/engines/perftest/perftest_wire.h"

/* On the heap and of the exact size, so that a read beyond a message is caught. */
static uint8_t *message_of(const uint8_t *data, size_t size, size_t length)
{
    uint8_t *message = calloc(1, length);

    assert(message);
    memcpy(message, data, MIN(size, length));
    return message;
}

static void check_keys(const uint8_t *data, size_t size, enum perftest_keys_form form)
{
    uint8_t *message = message_of(data, size, perftest_keys_size(form));
    uint8_t encoded[2][PERFTEST_KEYS_MAX_BYTES];
    struct perftest_keys keys;

    if (perftest_keys_decode(message, form, &keys) == 0) {
        assert(keys.address.qpn <= VERBS_24_BITS && keys.address.psn <= VERBS_24_BITS);
        assert(keys.address.lid <= UINT16_MAX && keys.address.rkey <= UINT32_MAX);
        verbs_address_unroutable(&keys.address, keys.address.uses_gid);
        perftest_keys_encode(&keys, form, encoded[0]);
        assert(form >= PERFTEST_KEYS_BINARY || perftest_keys_text_form(message) == form);
        assert(perftest_keys_decode(encoded[0], form, &keys) == 0);
        perftest_keys_encode(&keys, form, encoded[1]);
        assert(memcmp(encoded[0], encoded[1], sizeof(encoded[0])) == 0);
    }
    free(message);
}

static void check_greeting(const uint8_t *data, size_t size)
{
    uint8_t *version = message_of(data, size, PERFTEST_VERSION_BYTES);
    uint8_t *mtu = message_of(data, size, PERFTEST_MTU_BYTES);

    if (perftest_version_judge(version) == PERFTEST_COMPATIBLE)
        assert(memchr(version, '\0', PERFTEST_VERSION_BYTES));
    assert(!perftest_mtu_decode(mtu) || verbs_is_mtu(perftest_mtu_decode(mtu)));
    free(mtu);
    free(version);
}

/* The input is laid over a valid address, since random bytes would never be one. */
static void check_address(const uint8_t *data, size_t size)
{
    struct verbs_address address = {.mtu_bytes = 1024};
    struct engine_address encoded = {0};
    struct engine_address again = {0};

    memcpy(address.parameters, verbs_settings_default().parameters, sizeof(address.parameters));
    verbs_address_encode(&address, &encoded);
    for (size_t i = 0; i + 1 < size; i += 2)
        encoded.bytes[data[i]] = data[i + 1];
    if (verbs_address_decode(&encoded, &address))
        return;
    assert(address.parameters[VERBS_CONNECTION] < CONNECTION_COUNT);
    assert(address.fabric < RDMA_FABRIC_COUNT && verbs_is_mtu(address.mtu_bytes));
    verbs_address_encode(&address, &again);
    assert(memcmp(again.bytes, encoded.bytes, again.length) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_greeting(data, size);
    check_keys(data, size, PERFTEST_KEYS_TEXT);
    check_keys(data, size, PERFTEST_KEYS_TEXT_WITH_GID);
    check_keys(data, size, PERFTEST_KEYS_BINARY);
    check_keys(data, size, PERFTEST_KEYS_LONG_BINARY);
    check_address(data, size);
    return 0;
}
