#include "symbols/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/vector.h"
#include "host/live_thread.h"
#include "host/process_ids.h"
#include "host/small_file.h"
#include "symbols/regular_file.h"

#define LOOK_PERIOD_NS (100 * NS_PER_MS)
#define MAX_BYTES_READ (256U << 20)
#define MAX_ENTRIES (1U << 21)
#define MAX_UNSORTED 256
#define MAX_NAME 1024
#define CHUNK_BYTES 65536
#define STAT_START_FIELD 22

struct entry {
    struct perf_map_entry shown;
    uint64_t reach; /* the highest end of this and every earlier entry */
    size_t line;
};

struct perf_map {
    int folder;
    int file;
    char name[32];
    uid_t owner;
    time_t started; /* an older file is that of an earlier process with this pid */
    uint64_t next_look_ns;
    struct stat seen;
    off_t offset;  /* of the first line that has not been read */
    char tail[64]; /* what came before that */
    size_t tail_size;
    size_t bytes_read;
    VECTOR(struct entry) entries;
    size_t sorted_count;
};

struct perf_map *perf_map_of_file(int fd)
{
    struct perf_map *map = malloc(sizeof(*map));

    if (map)
        *map = (struct perf_map){.folder = -1, .file = fd};
    else if (fd >= 0)
        close(fd);
    return map;
}

static time_t start_time_of(pid_t pid)
{
    char text[1024];
    struct timespec uptime;

    small_file_text(text, sizeof(text), "/proc/%d/stat", pid);
    const char *field = strrchr(text, ')');
    for (int number = 2; field && number < STAT_START_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (!field || clock_gettime(CLOCK_BOOTTIME, &uptime))
        return 0;
    /* Less the rounding of these three. */
    return time(NULL) - uptime.tv_sec + strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) - 2;
}

struct perf_map *perf_map_of_process(pid_t pid)
{
    struct perf_map *map = perf_map_of_file(-1);
    struct process_ids ids = {.inner = pid};
    pid_t tid = live_thread_of(pid);
    struct stat status;
    char path[64];

    if (!map)
        return NULL;
    process_ids_read(pid, &ids);
    snprintf(map->name, sizeof(map->name), "perf-%d.map", ids.inner);
    snprintf(path, sizeof(path), "/proc/%d", tid);
    if (stat(path, &status))
        return map;
    map->owner = status.st_uid;
    map->started = start_time_of(pid);
    snprintf(path, sizeof(path), "/proc/%d/root/tmp", tid);
    map->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    perf_map_hold(map);
    return map;
}

static void close_files(struct perf_map *map)
{
    if (map->folder >= 0)
        close(map->folder);
    if (map->file >= 0)
        close(map->file);
    map->folder = map->file = -1;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    close_files(map);
    vector_for_each (entry, &map->entries)
        free(entry->shown.name);
    vector_free(&map->entries);
    free(map);
}

/* Anyone can write to /tmp, so only the process's user and root are believed. */
static void open_newest(struct perf_map *map)
{
    struct stat named;
    struct stat held = {0};

    if (map->folder < 0 || fstatat(map->folder, map->name, &named, AT_SYMLINK_NOFOLLOW) ||
        !S_ISREG(named.st_mode) || (named.st_uid && named.st_uid != map->owner) ||
        named.st_mtime < map->started ||
        (map->file >= 0 && !fstat(map->file, &held) && held.st_ino == named.st_ino))
        return;
    int fd = regular_file_open(map->folder, map->name, named.st_ino);
    if (fd < 0)
        return;
    if (map->file >= 0)
        close(map->file);
    map->file = fd;
    map->seen = (struct stat){0};
}

void perf_map_hold(struct perf_map *map)
{
    if (map->file >= 0 || clock_now_ns() < map->next_look_ns)
        return;
    map->next_look_ns = clock_now_ns() + LOOK_PERIOD_NS;
    open_newest(map);
}

/* "7f3a2c001000 1a0 Book.match", with or without 0x. */
static void add_line(struct perf_map *map, const char *line)
{
    struct entry entry = {.line = map->entries.count};
    char *rest = NULL;

    entry.shown.start = strtoull(line, &rest, 16);
    entry.shown.size = *rest == ' ' ? strtoull(rest, &rest, 16) : 0;
    if (*rest != ' ' || entry.shown.start + entry.shown.size <= entry.shown.start ||
        map->entries.count == MAX_ENTRIES)
        return;
    rest += strspn(rest, " ");
    size_t length = strcspn(rest, "\r");
    entry.shown.name = length ? strndup(rest, MIN(length, MAX_NAME)) : NULL;
    if (entry.shown.name && vector_push(&map->entries, entry))
        free(entry.shown.name);
}

static bool has_only_grown(const struct perf_map *map)
{
    char tail[sizeof(map->tail)];

    return pread(map->file, tail, map->tail_size, map->offset - (off_t)map->tail_size) ==
               (ssize_t)map->tail_size &&
           memcmp(tail, map->tail, map->tail_size) == 0;
}

/* A last line without its end may still grow, so it is read again the next time. */
static bool read_chunk(struct perf_map *map, char *chunk)
{
    ssize_t size = pread(map->file, chunk, CHUNK_BYTES, map->offset);
    const char *last = size > 0 ? memrchr(chunk, '\n', (size_t)size) : NULL;
    size_t used = last ? (size_t)(last + 1 - chunk) : size == CHUNK_BYTES ? CHUNK_BYTES : 0;

    if (!used) {
        chunk[MAX(size, 0)] = '\0';
        add_line(map, chunk);
        return false;
    }
    map->tail_size = MIN(used, sizeof(map->tail));
    memcpy(map->tail, chunk + used - map->tail_size, map->tail_size);
    map->offset += (off_t)used;
    map->bytes_read += used;
    for (char *line = chunk, *end; (end = memchr(line, '\n', used - (size_t)(line - chunk)));
         line = end + 1) {
        *end = '\0';
        add_line(map, line);
    }
    return true;
}

static int order_entries(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->shown.start, ((const struct entry *)b)->shown.start);
}

static void sort_entries(struct perf_map *map)
{
    uint64_t reach = 0;

    vector_sort(&map->entries, order_entries);
    vector_for_each (entry, &map->entries) {
        reach = MAX(reach, entry->shown.start + entry->shown.size);
        entry->reach = reach;
    }
    map->sorted_count = map->entries.count;
}

static void read_news(struct perf_map *map)
{
    struct stat now;

    open_newest(map);
    if (map->file < 0 || fstat(map->file, &now) ||
        (now.st_size == map->seen.st_size &&
         memcmp(&now.st_mtim, &map->seen.st_mtim, sizeof(now.st_mtim)) == 0))
        return;
    char *chunk = malloc(CHUNK_BYTES);
    if (!chunk)
        return;
    map->seen = now;
    if (!has_only_grown(map)) {
        map->offset = 0;
        map->tail_size = 0;
    }
    while (map->bytes_read < MAX_BYTES_READ && read_chunk(map, chunk)) {
    }
    free(chunk);
    if (map->entries.count - map->sorted_count > MAX_UNSORTED)
        sort_entries(map);
}

void perf_map_settle(struct perf_map *map)
{
    read_news(map);
    close_files(map);
}

static bool holds(const struct entry *entry, uint64_t address)
{
    return address - entry->shown.start < entry->shown.size;
}

const struct perf_map_entry *perf_map_find(struct perf_map *map, uint64_t address)
{
    const struct entry *latest = NULL;

    read_news(map);
    const struct entry *entries = map->entries.items;
    size_t low = 0;
    size_t high = map->sorted_count;
    for (size_t i = map->entries.count; i-- > map->sorted_count;)
        if (holds(&entries[i], address))
            return &entries[i].shown;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entries[middle].shown.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && entries[low].reach > address)
        if (holds(&entries[low], address) && (!latest || entries[low].line > latest->line))
            latest = &entries[low];
    return latest ? &latest->shown : NULL;
}
