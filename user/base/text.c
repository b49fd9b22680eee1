#include "base/text.h"

#include <fnmatch.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Returns the length of the sequence at `bytes`, or 0 if it is not valid UTF-8. */
static size_t decode_utf8(const unsigned char *bytes, size_t available, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = bytes[0];

    *code_point = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;
    size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    if (length > available)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

static bool steers_terminal(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

static char *escape(const char *text, size_t length, bool controls_too, char *out, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t written = 0;

    for (size_t at = 0; at < length;) {
        uint32_t code_point = 0;
        size_t step = decode_utf8(bytes + at, length - at, &code_point);
        bool spelled = step == 0 || (controls_too && steers_terminal(code_point));

        if (written + (spelled ? 4 : step) >= size)
            break;
        if (spelled) {
            written += (size_t)snprintf(out + written, size - written, "\\x%02x", bytes[at++]);
        } else {
            memcpy(out + written, bytes + at, step);
            written += step;
            at += step;
        }
    }
    out[written] = '\0';
    return out;
}

char *text_valid_utf8(const char *text, size_t length, char *out, size_t size)
{
    return escape(text, strnlen(text, length), false, out, size);
}

char *text_printable(const char *text, char *out, size_t size)
{
    return escape(text, text ? strlen(text) : 0, true, out, size);
}

void text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    memcpy(out, text, length);
    out[length] = '\0';
}

int text_compare(const char *a, const char *b)
{
    if (a == b)
        return 0;
    if (!a || !b)
        return a ? 1 : -1;
    return strcmp(a, b);
}

bool text_equal(const char *a, const char *b)
{
    return text_compare(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_matches(const char *pattern, const char *text)
{
    return text && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}
