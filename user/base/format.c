#include "base/format.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"

struct formatted format_duration(uint64_t ns)
{
    static const char *const units[] = {"us", "ms", "s"};
    struct formatted out;

    if (ns < 1000) {
        snprintf(out.text, sizeof(out.text), "%" PRIu64 " ns", ns);
        return out;
    }
    double value = (double)ns / 1000;
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1000;
    snprintf(out.text, sizeof(out.text), "%.*f %s", value < 9.995 ? 2 : 1, value, units[unit]);
    return out;
}

struct formatted format_count(uint64_t count)
{
    struct formatted out = {{0}};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    char *next = out.text;

    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

struct formatted format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct formatted out;
    size_t unit = 0;
    uint64_t scale = 1;

    for (; bytes / scale >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
        scale *= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f %s", bytes % scale ? 1 : 0,
             (double)bytes / (double)scale, units[unit]);
    return out;
}

struct formatted format_share(uint64_t part, uint64_t whole)
{
    struct formatted out;
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;

    if (part > 0 && percent <= 0.5)
        return (struct formatted){"<1%"};
    if (part < whole && percent >= 99.5)
        return (struct formatted){">99%"};
    snprintf(out.text, sizeof(out.text), "%.0f%%", percent);
    return out;
}
