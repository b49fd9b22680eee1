/*
 * Finds the processes that use whylat/mark.h, switches their marks on, and reads them into the
 * series table. It trusts nothing that they write. A process has one reader at a time, and takes
 * 5 s of silence for that reader's death.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/process_ids.h"
#include "sources/marks/mark_reader.h"
#include "sources/marks/mark_socket.h"
#include "sources/source.h"

#define DEFAULT_SEARCH_PERIOD_NS (250 * NS_PER_MS)
#define MAX_TRACKS 262144 /* names times threads, and 15 more for each thread */
#define UPKEEP_PERIOD_NS (100 * NS_PER_MS)
/* The time between searches, as a multiple of the CPU time that one takes. */
#define SEARCH_REST_TARGETS 100
#define SEARCH_REST_HOST 1000
#define MAX_REGIONS 16384
#define MAX_WARNINGS 64
#define MAX_REFUSALS 65536

struct region {
    struct mark_reader *reader;
    uint64_t inode;
    pid_t pid;
};

struct marks {
    const struct source_context *context;
    struct mark_session session;
    struct mark_socket inbox;
    struct mark_search search;
    VECTOR(struct region) regions;
    struct map inodes;  /* of the regions */
    struct map refused; /* inodes that have been counted as lost */
    uint64_t next_search_ns;
    uint64_t next_upkeep_ns;
    unsigned fill_percent;
    size_t found;
    char variable[96];
};

static void count_refusal(struct marks *marks, uint64_t inode, pid_t pid, int error)
{
    if (error == -EAGAIN || error == -EALREADY || map_find(&marks->refused, &inode) ||
        marks->refused.count >= MAX_REFUSALS || !map_insert(&marks->refused, &inode))
        return;
    series_table_note_lost(marks->session.table, LOSS_PROCESSES, 1);
    if (marks->refused.count > MAX_WARNINGS)
        return;
    if (error == -EBUSY)
        log_warning("another whylat is reading the marks of process %d; they count here once it "
                    "has ended",
                    pid);
    else if (error == -EPROTONOSUPPORT)
        log_warning("process %d was built with a newer whylat/mark.h; update whylat", pid);
    else
        log_warning("cannot read the marks of process %d: %s", pid,
                    error == -EBADMSG ? "their memory is damaged" : strerror(-error));
}

/* Other processes can hold a region's descriptor too, such as a child just after a fork. */
static bool is_target(struct marks *marks, const struct mark_reader *reader, pid_t pid)
{
    struct process_ids ids;

    if (!process_ids_read(pid, &ids) && (uint32_t)ids.inner != mark_reader_inner_pid(reader))
        return false;
    return marks->context->trace_process(marks->context->owner, pid);
}

static int add_region(void *context, pid_t pid, int file)
{
    struct marks *marks = context;
    struct stat status;

    if (fstat(file, &status))
        return 0;
    struct region region = {.inode = status.st_ino, .pid = pid};
    if (map_find(&marks->inodes, &region.inode))
        return 0;
    int error = marks->regions.count < MAX_REGIONS
                    ? mark_reader_open(&marks->session, file, pid, &region.reader)
                    : -E2BIG;
    if (error) {
        count_refusal(marks, region.inode, pid, error);
        return 0;
    }
    error = vector_reserve(&marks->regions, marks->regions.count + 1);
    if (error || !is_target(marks, region.reader, pid)) {
        mark_reader_close(region.reader);
        return error;
    }
    if (!map_insert(&marks->inodes, &region.inode)) {
        mark_reader_close(region.reader);
        return -ENOMEM;
    }
    marks->regions.items[marks->regions.count++] = region;
    marks->found++;
    mark_reader_renew(region.reader);
    return 0;
}

static void close_region(struct marks *marks, const struct region *region)
{
    mark_reader_close(region->reader);
    map_remove(&marks->inodes, &region->inode);
}

static void close_marks(void *source)
{
    struct marks *marks = source;

    mark_socket_close(&marks->inbox);
    mark_search_free(&marks->search);
    vector_for_each (region, &marks->regions)
        close_region(marks, region);
    vector_free(&marks->regions);
    map_free(&marks->inodes);
    map_free(&marks->refused);
    free(marks);
}

static int open_marks(const struct source_context *context, void **source)
{
    const struct marks_request *request = &context->requests->marks;
    struct marks *made = calloc(1, sizeof(*made));

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->context = context;
    made->inodes = made->refused = MAP_OF(uint64_t, bool);
    made->session = (struct mark_session){
        .table = context->table,
        .invitation.threshold_ns = series_table_options(context->table)->threshold_ns,
        .invitation.reference_period_ns =
            request->reference_period_ns ?: WHYLAT_REFERENCE_PERIOD_NS,
        .start_ns = clock_now_ns(),
        .free_tracks = MAX_TRACKS,
    };
    mark_search_init(&made->search, request->whole_host, add_region, made);
    int error = mark_socket_open(&made->inbox, &made->session.invitation);
    if (error) {
        close_marks(made);
        return log_failure(error, "cannot open the socket for marked programs: %s",
                           strerror(-error));
    }
    *source = made;
    return 0;
}

/* A command that has it is measured from its first mark. */
static void variables(void *source, char *list[CHILD_VARIABLES])
{
    struct marks *marks = source;
    const struct whylat_invitation *invitation = &marks->session.invitation;

    snprintf(marks->variable, sizeof(marks->variable), WHYLAT_INVITATION_VARIABLE "=%lx:%lx:%lx",
             invitation->address, invitation->secret, invitation->threshold_ns);
    list[0] = marks->variable;
}

static int add_process(void *source, pid_t pid)
{
    struct marks *marks = source;
    int error = mark_search_add(&marks->search, pid);

    marks->next_search_ns = 0;
    /* A command hands its marks over by itself, whichever user it runs as. */
    if (!error || marks->context->process->argv)
        return 0;
    return log_failure(error, "cannot look for marks in process %d: %s%s", pid, strerror(-error),
                       error == -EACCES ? "; it takes that process's user, CAP_SYS_PTRACE, or sudo"
                                        : "");
}

static int search_if_due(struct marks *marks, uint64_t now)
{
    const struct marks_request *request = &marks->context->requests->marks;

    if (now < marks->next_search_ns)
        return 0;
    uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int error = mark_search_run(&marks->search);
    uint64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) *
                       (request->whole_host ? SEARCH_REST_HOST : SEARCH_REST_TARGETS);
    uint64_t period_ns = request->search_period_ns ?: DEFAULT_SEARCH_PERIOD_NS;

    /* The first search reads every process, and says nothing of the next one's cost. */
    marks->next_search_ns = now + (marks->search.round > 1 ? MAX(period_ns, rest_ns) : period_ns);
    return error ? log_failure(error, "cannot search /proc for marks: %s", strerror(-error)) : 0;
}

static bool has_ended(const struct region *region)
{
    return kill(region->pid, 0) && errno == ESRCH;
}

static int read_regions(struct marks *marks, bool does_upkeep, bool is_last)
{
    size_t kept = 0;
    int error = 0;

    marks->fill_percent = 0;
    vector_for_each (region, &marks->regions) {
        bool is_over = is_last || (does_upkeep && has_ended(region));

        if (is_over)
            mark_reader_switch_off(region->reader);
        else if (does_upkeep)
            mark_reader_renew(region->reader);
        int fill = error ?: mark_reader_read(region->reader, is_over);
        if (fill < 0)
            error = fill;
        else
            marks->fill_percent = MAX(marks->fill_percent, (unsigned)fill);
        if (is_over)
            close_region(marks, region);
        else
            marks->regions.items[kept++] = *region;
    }
    marks->regions.count = kept;
    return error;
}

static int read_marks(void *source, bool is_last)
{
    struct marks *marks = source;
    uint64_t now = clock_now_ns();
    bool does_upkeep = now >= marks->next_upkeep_ns;
    int error = mark_socket_collect(&marks->inbox, add_region, marks);

    series_table_note_lost(marks->session.table, LOSS_PROCESSES, marks->inbox.missed);
    marks->inbox.missed = 0;
    if (does_upkeep)
        marks->next_upkeep_ns = now + UPKEEP_PERIOD_NS;
    if (!error && !is_last)
        error = search_if_due(marks, now);
    return error ?: read_regions(marks, does_upkeep, is_last);
}

static unsigned fill_percent(const void *source)
{
    return ((const struct marks *)source)->fill_percent;
}

static const char *awaited(const void *source)
{
    const struct marks *marks = source;

    return marks->found || marks->refused.count ? NULL : "marks";
}

static void explain_silence(const void *source, const char *target)
{
    const struct marks *marks = source;

    if (marks->found)
        log_error("%s has marks, but no span of it began meanwhile", target);
    else if (marks->refused.count)
        log_error("the marks of %s could not be read; --event-loop works without them", target);
    else
        log_error("found no marks in %s; put whylat_begin and whylat_end of whylat/mark.h "
                  "around its loop's body, or time a function with --function",
                  target);
}

static bool is_wanted(const struct source_requests *requests)
{
    return requests->marks.wanted;
}

const struct source_ops marks_source = {
    .name = "marks",
    .flags = SOURCE_PICKS_PROCESSES,
    .is_wanted = is_wanted,
    .open = open_marks,
    .close = close_marks,
    .read = read_marks,
    .variables = variables,
    .add_process = add_process,
    .fill_percent = fill_percent,
    .awaited = awaited,
    .explain_silence = explain_silence,
};
