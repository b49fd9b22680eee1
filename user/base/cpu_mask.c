#include "base/cpu_mask.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define SPACES " \t\r\n"

static bool in_range(int cpu)
{
    return cpu >= 0 && cpu < CPU_MASK_LIMIT;
}

void cpu_mask_add(struct cpu_mask *mask, int cpu)
{
    if (in_range(cpu))
        mask->words[cpu / 64] |= 1ULL << cpu % 64;
}

void cpu_mask_remove(struct cpu_mask *mask, int cpu)
{
    if (in_range(cpu))
        mask->words[cpu / 64] &= ~(1ULL << cpu % 64);
}

bool cpu_mask_has(const struct cpu_mask *mask, int cpu)
{
    return in_range(cpu) && (mask->words[cpu / 64] >> cpu % 64 & 1);
}

int cpu_mask_count(const struct cpu_mask *mask)
{
    int count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
        count += __builtin_popcountll(mask->words[i]);
    return count;
}

int cpu_mask_next(const struct cpu_mask *mask, int cpu)
{
    for (cpu++; in_range(cpu); cpu = (cpu / 64 + 1) * 64) {
        uint64_t rest = mask->words[cpu / 64] >> cpu % 64;

        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

/* Returns -1 unless a CPU number stands at *text. */
static int take_cpu(const char **text)
{
    char *rest = NULL;

    *text += strspn(*text, SPACES);
    if (!isdigit((unsigned char)**text))
        return -1;
    unsigned long cpu = strtoul(*text, &rest, 10);
    *text = rest + strspn(rest, SPACES);
    return cpu < CPU_MASK_LIMIT ? (int)cpu : -1;
}

int cpu_mask_parse(const char *text, struct cpu_mask *mask)
{
    *mask = (struct cpu_mask){{0}};
    if (!*text)
        return 0;
    do {
        int first = take_cpu(&text);
        int last = first;

        if (*text == '-') {
            text++;
            last = take_cpu(&text);
        }
        if (first < 0 || last < first || (*text && *text != ','))
            return -EINVAL;
        for (int cpu = first; cpu <= last; cpu++)
            cpu_mask_add(mask, cpu);
    } while (*text++);
    return 0;
}

char *cpu_mask_format(const struct cpu_mask *mask, char *out, size_t size)
{
    size_t used = 0;

    out[0] = '\0';
    for (int cpu = cpu_mask_next(mask, -1); cpu >= 0 && used < size;
         cpu = cpu_mask_next(mask, cpu)) {
        int first = cpu;

        while (cpu_mask_has(mask, cpu + 1))
            cpu++;
        used += (size_t)snprintf(out + used, size - used, first == cpu ? "%s%d" : "%s%d-%d",
                                 used ? "," : "", first, cpu);
    }
    return out;
}

int cpu_mask_get_affinity(int tid, struct cpu_mask *mask)
{
    return sched_getaffinity(tid, sizeof(*mask), (cpu_set_t *)mask) ? -errno : 0;
}

int cpu_mask_set_affinity(int tid, const struct cpu_mask *mask)
{
    return sched_setaffinity(tid, sizeof(*mask), (const cpu_set_t *)mask) ? -errno : 0;
}
