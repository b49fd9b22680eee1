/*
 * Option values. Each returns 0, or -EINVAL without logging; flags/options.h adds the message.
 * All but parse_unsigned take text as people type it: any case, spaces, and "1,000".
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PARSE_TEXT_LIMIT 64

/* Decimal, or hexadecimal after 0x, and nothing else. */
int parse_unsigned(const char *text, uint64_t *value);
/* Also 1e9, and K, M or G for powers of 1000. */
int parse_count(const char *text, uint64_t *count);
/* With K, M, G or T for powers of 1024. */
int parse_bytes(const char *text, uint64_t *bytes);
/* "1.5ms"; ns, us, ms, s, m or h. A bare number is in `bare_unit_ns`, or refused if that is 0. */
int parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
/* Copies the text without the spaces around it. */
int parse_word(const char *text, char word[PARSE_TEXT_LIMIT]);
/* The length of a group such as ",000" at the start of `text`; 0 if there is none. */
size_t parse_group_length(const char *text);
