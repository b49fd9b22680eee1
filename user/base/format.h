/* Numbers as people read them. Use the results in place: printf("%s", format_count(n).text). */
#pragma once

#include <stdint.h>

struct formatted {
    char text[32];
};

/* "412 ns", "1.71 us", "196.4 us", "5.90 ms" */
struct formatted format_duration(uint64_t ns);
/* "1,204" */
struct formatted format_count(uint64_t count);
/* "2 B", "4 KiB", "1.5 MiB" */
struct formatted format_bytes(uint64_t bytes);
/* "61%"; never rounds to "0%" or "100%". */
struct formatted format_share(uint64_t part, uint64_t whole);
