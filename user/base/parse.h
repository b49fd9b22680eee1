/* Option values. Each returns 0, or -EINVAL without logging; flags/options.h adds the message. */
#pragma once

#include <stdint.h>

/* Decimal, or hexadecimal after 0x. */
int parse_unsigned(const char *text, uint64_t *value);
/* As parse_unsigned; also 1e9. */
int parse_count(const char *text, uint64_t *count);
/* With K, M or G for powers of 1024. */
int parse_bytes(const char *text, uint64_t *bytes);
/* "1.5ms"; ns, us, ms, s, m or h. A bare number is in `bare_unit_ns`, or refused if that is 0. */
int parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
