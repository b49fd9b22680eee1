#include "loop/engines/perftest/perftest_wire.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define OLDEST_VERSION 570 /* perftest refuses older ones itself */
#define NEGOTIATING_VERSION 628
#define LONG_KEYS_VERSION 629
#define TEXT_KEYS_BYTES 59
#define BINARY_KEYS_BYTES 56
#define LONG_BINARY_KEYS_BYTES 64
#define GID_BYTES 16
#define TEXT_GID_OFFSET 50
#define BINARY_TAIL_BYTES 24 /* the GID and two numbers */

const uint8_t perftest_own_version[PERFTEST_VERSION_BYTES] = "6.06";

enum field {
    FIELD_LID,
    FIELD_OUTSTANDING_READS,
    FIELD_QPN,
    FIELD_PSN,
    FIELD_RKEY,
    FIELD_BUFFER,
    FIELD_COUNT
};

/* In text each is that many hexadecimal digits and a colon; in binary it is big-endian. */
static const struct {
    int digits;
    int offset;
    int bytes;
} layout[FIELD_COUNT] = {{4, 0, 4}, {4, 4, 4}, {6, 8, 4}, {6, 12, 4}, {8, 16, 4}, {16, 24, 8}};

/* 606 for "6.06"; -1 if it is no version. */
static int hundredths_of(const uint8_t version[PERFTEST_VERSION_BYTES])
{
    size_t dot = isdigit(version[1]) ? 2 : 1;

    if (!isdigit(version[0]) || version[dot] != '.' || !isdigit(version[dot + 1]) ||
        !memchr(version, '\0', PERFTEST_VERSION_BYTES))
        return -1;
    int major = dot == 1 ? version[0] - '0' : (version[0] - '0') * 10 + version[1] - '0';

    return major * 100 + (version[dot + 1] - '0') * 10 +
           (isdigit(version[dot + 2]) ? version[dot + 2] - '0' : 0);
}

enum perftest_version perftest_version_judge(const uint8_t version[PERFTEST_VERSION_BYTES])
{
    int hundredths = hundredths_of(version);

    if (memcmp(version, "whylat", strlen("whylat")) == 0)
        return PERFTEST_IS_WHYLAT;
    if (hundredths < 0)
        return PERFTEST_IS_FOREIGN;
    if (hundredths < OLDEST_VERSION)
        return PERFTEST_TOO_OLD;
    return hundredths == NEGOTIATING_VERSION ? PERFTEST_NEGOTIATES : PERFTEST_COMPATIBLE;
}

/* One digit: 1 is 256 bytes, 5 is 4096. */
void perftest_mtu_encode(uint64_t mtu_bytes, uint8_t out[PERFTEST_MTU_BYTES])
{
    out[0] = '0' + __builtin_ctzll(mtu_bytes / 128);
    out[1] = '\0';
}

uint64_t perftest_mtu_decode(const uint8_t in[PERFTEST_MTU_BYTES])
{
    return in[0] >= '1' && in[0] <= '5' && !in[1] ? 128U << (in[0] - '0') : 0;
}

size_t perftest_keys_size(enum perftest_keys_form form)
{
    static const size_t sizes[] = {TEXT_KEYS_BYTES, PERFTEST_KEYS_MAX_BYTES, BINARY_KEYS_BYTES,
                                   LONG_BINARY_KEYS_BYTES};

    return sizes[form];
}

static bool is_binary(enum perftest_keys_form form)
{
    return form == PERFTEST_KEYS_BINARY || form == PERFTEST_KEYS_LONG_BINARY;
}

enum perftest_keys_form perftest_keys_binary_form(const uint8_t version[PERFTEST_VERSION_BYTES])
{
    return hundredths_of(version) >= LONG_KEYS_VERSION ? PERFTEST_KEYS_LONG_BINARY
                                                       : PERFTEST_KEYS_BINARY;
}

enum perftest_keys_form perftest_keys_text_form(const uint8_t *in)
{
    return in[TEXT_GID_OFFSET + 2] == ':' ? PERFTEST_KEYS_TEXT_WITH_GID : PERFTEST_KEYS_TEXT;
}

void perftest_keys_encode(const struct perftest_keys *keys, enum perftest_keys_form form,
                          uint8_t out[PERFTEST_KEYS_MAX_BYTES])
{
    const struct verbs_address *address = &keys->address;
    const uint64_t values[FIELD_COUNT] = {address->lid, keys->outstanding_reads, address->qpn,
                                          address->psn, address->rkey,           address->buffer};
    char *text = (char *)out;

    memset(out, 0, PERFTEST_KEYS_MAX_BYTES);
    if (is_binary(form)) {
        for (int i = 0; i < FIELD_COUNT; i++) {
            for (int byte = 0; byte < layout[i].bytes; byte++)
                out[layout[i].offset + byte] = values[i] >> 8 * (layout[i].bytes - 1 - byte);
        }
        memcpy(out + perftest_keys_size(form) - BINARY_TAIL_BYTES, &address->gid, GID_BYTES);
        return;
    }
    for (int i = 0; i < FIELD_COUNT; i++) {
        snprintf(text, layout[i].digits + 2, "%0*" PRIx64 ":", layout[i].digits, values[i]);
        text += layout[i].digits + 1;
    }
    for (int i = 0; i < GID_BYTES && form == PERFTEST_KEYS_TEXT_WITH_GID; i++)
        text += snprintf(text, sizeof("00:"), "%02x:", address->gid.s6_addr[i]);
    /* The number of a shared receive queue, which only XRC and DC have. */
    snprintf(text, sizeof("00000000:"), "00000000%s", form == PERFTEST_KEYS_TEXT ? "" : ":");
}

static bool take_hex(const uint8_t **in, int digits, uint8_t separator, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < digits; i++) {
        int digit = *(*in)++;

        if (!isxdigit(digit))
            return false;
        *value = *value << 4 | (unsigned)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return *(*in)++ == separator;
}

static bool decode_text(const uint8_t *in, bool has_gid, uint64_t *values, struct in6_addr *gid)
{
    uint64_t number = 0;

    for (int i = 0; i < FIELD_COUNT; i++) {
        if (!take_hex(&in, layout[i].digits, ':', &values[i]))
            return false;
    }
    for (int i = 0; i < GID_BYTES && has_gid; i++) {
        if (!take_hex(&in, 2, ':', &number))
            return false;
        gid->s6_addr[i] = number;
    }
    return take_hex(&in, 8, has_gid ? ':' : '\0', &number);
}

static bool decode_binary(const uint8_t *in, size_t size, uint64_t *values, struct in6_addr *gid)
{
    for (int i = 0; i < FIELD_COUNT; i++) {
        for (int byte = 0; byte < layout[i].bytes; byte++)
            values[i] = values[i] << 8 | in[layout[i].offset + byte];
        if (values[i] > UINT64_MAX >> (64 - 4 * layout[i].digits))
            return false;
    }
    memcpy(gid, in + size - BINARY_TAIL_BYTES, GID_BYTES);
    return true;
}

int perftest_keys_decode(const uint8_t *in, enum perftest_keys_form form,
                         struct perftest_keys *keys)
{
    uint64_t values[FIELD_COUNT] = {0};
    struct in6_addr gid = {0};

    if (is_binary(form) ? !decode_binary(in, perftest_keys_size(form), values, &gid)
                        : !decode_text(in, form == PERFTEST_KEYS_TEXT_WITH_GID, values, &gid))
        return -EPROTO;
    *keys = (struct perftest_keys){
        .address = {.gid = gid,
                    .uses_gid = form == PERFTEST_KEYS_TEXT_WITH_GID,
                    .lid = values[FIELD_LID],
                    .qpn = values[FIELD_QPN],
                    .psn = values[FIELD_PSN],
                    .rkey = values[FIELD_RKEY],
                    .buffer = values[FIELD_BUFFER]},
        .outstanding_reads = values[FIELD_OUTSTANDING_READS],
    };
    return 0;
}
