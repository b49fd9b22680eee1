#include "loop/engines/perftest/perftest_wire.h"

#include <errno.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"
#include "unit.h"

START_TEST(versions_are_judged_as_decimal_numbers)
{
    static const struct {
        const char *text;
        enum perftest_version verdict;
    } cases[] = {
        {"6.06", PERFTEST_COMPATIBLE},     {"5.7", PERFTEST_COMPATIBLE},
        {"6.29", PERFTEST_COMPATIBLE},     {"10.01", PERFTEST_COMPATIBLE},
        {"5.69", PERFTEST_TOO_OLD},        {"6.28", PERFTEST_NEGOTIATES},
        {"whylat", PERFTEST_IS_WHYLAT},    {"", PERFTEST_IS_FOREIGN},
        {"220 mail", PERFTEST_IS_FOREIGN}, {"6.", PERFTEST_IS_FOREIGN},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char version[PERFTEST_VERSION_BYTES] = "";

        text_copy(version, sizeof(version), cases[i].text);
        ck_assert_msg(perftest_version_judge((uint8_t *)version) == cases[i].verdict, "%s",
                      version);
    }
}

START_TEST(only_the_five_mtus_exist)
{
    uint8_t message[PERFTEST_MTU_BYTES];

    for (uint64_t bytes = 256; bytes <= 4096; bytes *= 2) {
        perftest_mtu_encode(bytes, message);
        ck_assert_uint_eq(perftest_mtu_decode(message), bytes);
    }
    ck_assert_str_eq((char *)message, "5");
    ck_assert_uint_eq(perftest_mtu_decode((const uint8_t *)"0"), 0);
    ck_assert_uint_eq(perftest_mtu_decode((const uint8_t *)"6"), 0);
}

START_TEST(keys_without_a_gid_have_their_fixed_form)
{
    const struct perftest_keys keys = {
        {.lid = 7, .qpn = 0x11, .psn = 0xabcdef, .rkey = 0x1234, .buffer = 0x7f0000001000}, 16};
    uint8_t message[PERFTEST_KEYS_MAX_BYTES];

    perftest_keys_encode(&keys, PERFTEST_KEYS_TEXT, message);
    ck_assert_str_eq((char *)message, "0007:0010:000011:abcdef:00001234:00007f0000001000:00000000");
    ck_assert_uint_eq(strlen((char *)message) + 1, perftest_keys_size(PERFTEST_KEYS_TEXT));
}

START_TEST(binary_keys_grew_in_6_29)
{
    const struct perftest_keys keys = {{.gid.s6_addr = {0xfe}, .buffer = 0xab}, 1};
    enum perftest_keys_form old =
        perftest_keys_binary_form((uint8_t[PERFTEST_VERSION_BYTES]){"6.27"});
    enum perftest_keys_form new =
        perftest_keys_binary_form((uint8_t[PERFTEST_VERSION_BYTES]){"6.29"});
    uint8_t message[PERFTEST_KEYS_MAX_BYTES];

    perftest_keys_encode(&keys, old, message);
    ck_assert(perftest_keys_size(old) == 56 && message[31] == 0xab && message[32] == 0xfe);
    perftest_keys_encode(&keys, new, message);
    ck_assert(perftest_keys_size(new) == 64 && message[31] == 0xab && message[40] == 0xfe);
}

START_TEST(keys_survive_every_form_and_damaged_text_is_refused)
{
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        enum perftest_keys_form form = round % 4;
        struct perftest_keys sent = {{.lid = random_next(&seed) & UINT16_MAX,
                                      .qpn = random_next(&seed) & VERBS_24_BITS,
                                      .psn = random_next(&seed) & VERBS_24_BITS,
                                      .rkey = random_next(&seed) & UINT32_MAX,
                                      .buffer = random_next(&seed),
                                      .uses_gid = form == PERFTEST_KEYS_TEXT_WITH_GID},
                                     random_next(&seed) & UINT16_MAX};
        struct perftest_keys received;
        uint8_t message[PERFTEST_KEYS_MAX_BYTES];

        for (int i = 0; i < 4 && form != PERFTEST_KEYS_TEXT; i++)
            sent.address.gid.s6_addr32[i] = random_next(&seed);
        perftest_keys_encode(&sent, form, message);
        ck_assert_int_eq(perftest_keys_decode(message, form, &received), 0);
        ck_assert_mem_eq(&received.address, &sent.address,
                         offsetof(struct verbs_address, parameters));
        ck_assert_uint_eq(received.outstanding_reads, sent.outstanding_reads);
        if (form >= PERFTEST_KEYS_BINARY)
            continue;
        message[random_between(&seed, 0, strlen((char *)message) - 1)] = '-';
        ck_assert_int_eq(perftest_keys_decode(message, form, &received), -EPROTO);
    }
}

UNIT_SUITE(perftest_wire, versions_are_judged_as_decimal_numbers, only_the_five_mtus_exist,
           binary_keys_grew_in_6_29, keys_without_a_gid_have_their_fixed_form,
           keys_survive_every_form_and_damaged_text_is_refused)
