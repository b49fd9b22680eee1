/*
 * The result of `profile`, with every name resolved. It travels as rows: each struct below is one
 * table, and profile_rows.c lists its columns.
 */
#pragma once

#include "model/report.h"

#define PROFILE_MAX_EVENTS 8
#define PROFILE_DEFAULT_ROWS 15
#define PROFILE_DATA_ROWS 1000 /* the heaviest that are kept, for each event */

#define FACT_PROFILE_TARGET "profile.target" /* the command line, "pid 12" or "cpu 0-3" */
#define FACT_PROFILE_DURATION "profile.duration_ns"
#define FACT_PROFILE_VIEWS "profile.views" /* for the text: a bit for each enum profile_view */
#define FACT_PROFILE_ROWS "profile.rows"   /* of each table in the text */

/* What an event counts, which decides how its samples are taken and read. */
enum event_nature {
    NATURE_OTHER,
    NATURE_CLOCK, /* nanoseconds */
    NATURE_CYCLES,
    NATURE_INSTRUCTIONS,
    NATURE_LOADS, /* every one of them, as with the next two */
    NATURE_STORES,
    NATURE_ACCESSES,
    NATURE_SOFTWARE, /* the kernel sees each one: faults, switches */
    NATURE_WATCHPOINT,
};

/* Where a load found its data. */
enum memory_level {
    LEVEL_L1,
    LEVEL_FILL_BUFFER, /* missed L1, and joined a miss that was already under way */
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_RAM,
    LEVEL_REMOTE, /* the cache or memory of another socket, or of another AMD core complex */
    LEVEL_OTHER,  /* I/O, uncached, persistent or CXL memory, or not reported */
    LEVEL_COUNT
};

struct hits {
    uint64_t count;  /* samples */
    uint64_t weight; /* the events that they stand for; shares go by this */
    uint64_t levels[LEVEL_COUNT];
    uint64_t latency_count; /* samples that came with a latency */
    uint64_t latency_sum;   /* in core cycles */
    uint64_t latency_max;
};

enum profile_event_flag {
    PROFILE_FIXED_PERIOD = 1 << 0,
    PROFILE_MEMORY = 1 << 1,   /* its samples have levels */
    PROFILE_PER_CPU = 1 << 2,  /* it counted on whole CPUs, idle or not */
    PROFILE_FILTERED = 1 << 3, /* only some of what it counted could become a sample */
    PROFILE_ONE_LATE = 1 << 4, /* each sample is at the instruction after its cause */
};

struct profile_event {
    const char *name;
    const char *mechanism; /* "PEBS", "IBS" or "none" */
    uint64_t precise;      /* the precise_ip obtained, 0 to 3 */
    uint64_t nature;
    uint64_t flags;
    uint64_t period; /* 0 if the kernel steered it to `frequency` */
    uint64_t frequency;
    uint64_t exact_samples; /* for which the CPU vouched for the address */
    uint64_t lost;          /* to a full ring */
    uint64_t min_latency;   /* of the loads sampled, in core cycles */
    uint64_t throttles;
    uint64_t counted; /* events, as the counter read in the end */
    uint64_t enabled_ns;
    uint64_t running_ns; /* less than enabled_ns when multiplexed */
    struct hits hits;
};

enum profile_address_flag {
    ADDRESS_KERNEL = 1 << 0,
    ADDRESS_SPIN = 1 << 1, /* in a short loop around PAUSE (arm64: YIELD, WFE or ISB) */
};

/* One instruction. Processes that map the same file share it. */
struct profile_address {
    const char *symbol; /* NULL if unknown */
    const char *object; /* "libc.so.6", "[kernel]" */
    const char *path;
    const char *file; /* of the source; may be NULL */
    uint64_t event;
    uint64_t ip;     /* in the first process that was sampled there */
    uint64_t offset; /* into `symbol`, or the address in `object` where that is NULL */
    uint64_t object_address;
    uint64_t line;
    uint64_t flags;
    struct hits hits;
};

struct profile_process {
    const char *comm;
    uint64_t event;
    uint64_t pid;
    struct hits hits;
};

/* A node of the call tree. The roots are process names. */
struct profile_frame {
    const char *name;
    uint64_t event;
    uint64_t parent; /* 1 + the index of an earlier frame; 0 for a root */
    uint64_t count;  /* samples whose stack ends here */
    uint64_t weight;
};

/* A data address that samples touched; or, in `regions`, a whole variable or mapping. */
struct profile_data {
    const char *symbol; /* may be NULL */
    const char *region; /* the object, "[heap]", "[stack]", "[anon]" */
    uint64_t event;
    uint64_t pid;
    uint64_t address;
    uint64_t offset; /* into `symbol`, or else into `region` */
    struct hits hits;
};

typedef VECTOR(struct profile_data) profile_data_list;

enum profile_instruction_flag {
    LISTING_FUNCTION_START = 1 << 0,
    LISTING_BLOCK_START = 1 << 1,
    LISTING_SPIN = 1 << 2,
    LISTING_AFTER_GAP = 1 << 3, /* code without samples was left out before it */
};

/* A line of --annotate. */
struct profile_instruction {
    const char *symbol;
    const char *object;
    const char *text;
    const char *file;
    uint64_t event;
    uint64_t object_address;
    uint64_t offset;
    uint64_t line;
    uint64_t flags;
    uint64_t count;
};

/* A basic block whose instructions run equally often but were not sampled so. */
struct profile_uneven {
    const char *symbol;
    const char *object;
    const char *reason; /* "aliasing", "skid" or "shadow" */
    const char *explanation;
    uint64_t event;
    uint64_t offset;       /* of the block */
    uint64_t instructions; /* that can cause the event */
    uint64_t samples;
    uint64_t fewest;
    uint64_t most;
};

/* Counted beside the sampling: "cycles", "ref-cycles", "topdown-fe-bound", ... */
struct profile_counter {
    const char *name;
    uint64_t value; /* while it ran */
    uint64_t enabled_ns;
    uint64_t running_ns;
};

/* `event` is always an index into `events`. Lists with hits are by event, then heaviest first. */
struct profile {
    VECTOR(struct profile_event) events;
    VECTOR(struct profile_address) addresses;
    VECTOR(struct profile_process) processes;
    VECTOR(struct profile_frame) frames;
    profile_data_list data;
    profile_data_list regions;
    VECTOR(struct profile_instruction) listing;
    VECTOR(struct profile_uneven) uneven;
    VECTOR(struct profile_counter) counters;
};

int profile_send(const struct profile *profile, const struct feed *feed);
/* Leaves out rows that refer to no event. The strings stay the report's. */
int profile_from_report(const struct report *report, struct profile *profile);
void profile_free(struct profile *profile);

enum profile_view {
    VIEW_ADDRESS,
    VIEW_FUNCTION,
    VIEW_OBJECT,
    VIEW_LINE,
    VIEW_PROCESS,
    VIEW_DATA,
    VIEW_COUNT
};

struct profile_groups {
    VECTOR(struct profile_address) list;
};

/*
 * Sums an event's addresses for one of the first four views, heaviest first. A group has the
 * names of its heaviest address. Code without a symbol or line makes one group per object.
 */
int profile_group(const struct profile *profile, uint64_t event, enum profile_view view,
                  struct profile_groups *groups);
/* "spin+0x1c<libwork.so>", "spin<libwork.so>", "work.c:12", ... Not yet PRINTABLE. */
char *profile_describe(const struct profile_address *address, enum profile_view view, char *out,
                       size_t size);

/* For qsort: by event, then heaviest first. */
int profile_address_compare(const void *left, const void *right);

void hits_add(struct hits *into, const struct hits *from);
/* Heaviest first. */
int hits_compare(const struct hits *a, const struct hits *b);
/* "l1", "fill_buffer", ... */
const char *memory_level_name(enum memory_level level);

#define PROFILE_RATE_SIZE 96
/* "about 4,000 a second", "exactly every 20 events" */
char *profile_rate(const struct profile_event *event, char out[PROFILE_RATE_SIZE]);
bool profile_is_multiplexed(const struct profile_event *event);

#define PROFILE_MAX_DEPTH 512
/* The names from the root to `frame`, which must be one of the profile's. Returns their number. */
size_t profile_stack(const struct profile *profile, const struct profile_frame *frame,
                     const char *names[PROFILE_MAX_DEPTH]);
