#include "commands/profile/profile_builder.h"

#include <errno.h>

#include "base/format.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "commands/profile/call_tree.h"
#include "commands/profile/data_addresses.h"
#include "commands/profile/hot_code.h"
#include "explain/profile/sample_hits.h"

struct address_key {
    struct place place;
    uint64_t event;
};

struct address_tally {
    uint64_t ip;
    uint64_t control_count;
    struct hits hits;
};

struct process_key {
    uint32_t pid;
    uint32_t event;
};

struct process_tally {
    char comm[16];
    struct hits hits;
};

struct profile_builder {
    struct symbolizer *symbolizer;
    struct profile_wishes wishes;
    struct map addresses;
    struct map processes;
    struct call_tree calls;
    struct data_tally data;
    struct hits totals[PROFILE_MAX_EVENTS];
    uint64_t exact_samples[PROFILE_MAX_EVENTS];
};

struct profile_builder *profile_builder_new(struct symbolizer *symbolizer,
                                            const struct profile_wishes *wishes)
{
    struct profile_builder *builder = malloc(sizeof(*builder));

    if (builder)
        *builder = (struct profile_builder){
            .symbolizer = symbolizer,
            .wishes = *wishes,
            .addresses = MAP_OF(struct address_key, struct address_tally),
            .processes = MAP_OF(struct process_key, struct process_tally),
            .calls = call_tree_for(symbolizer),
            .data = data_tally_for(symbolizer),
        };
    return builder;
}

void profile_builder_free(struct profile_builder *builder)
{
    if (!builder)
        return;
    map_free(&builder->addresses);
    map_free(&builder->processes);
    call_tree_free(&builder->calls);
    data_tally_free(&builder->data);
    free(builder);
}

static int add_to_process(struct profile_builder *builder, const struct raw_sample *sample,
                          const struct hits *hits)
{
    struct process_tally *process =
        map_insert(&builder->processes, &(struct process_key){sample->pid, sample->event});

    if (!process)
        return -ENOMEM;
    if (!process->comm[0] || sample->tid == sample->pid)
        text_copy(process->comm, sizeof(process->comm), sample->comm);
    hits_add(&process->hits, hits);
    return 0;
}

int profile_builder_add(struct profile_builder *builder, const struct profile_event *event,
                        const struct raw_sample *sample)
{
    struct address_key key = {{NULL, sample->ip}, sample->event};
    struct hits hits;

    if (!sample_hits(event, sample, &hits))
        return 0;
    if (!sample->in_kernel)
        symbolizer_locate(builder->symbolizer, sample->pid, sample->ip, &key.place);
    struct address_tally *address = map_insert(&builder->addresses, &key);
    if (!address)
        return -ENOMEM;
    address->ip = address->ip ?: sample->ip;
    if (sample->is_control) {
        address->control_count++;
        return 0;
    }
    hits_add(&address->hits, &hits);
    hits_add(&builder->totals[sample->event], &hits);
    builder->exact_samples[sample->event] += sample->exact;

    int error = add_to_process(builder, sample, &hits);
    if (!error && builder->wishes.stacks)
        error = call_tree_add(&builder->calls, sample, key.place);
    if (!error && builder->wishes.data && sample->data_address)
        error = data_tally_add(&builder->data, sample, &hits);
    return error;
}

static struct sampled_address name_address(const struct profile_builder *builder,
                                           const struct address_key *key,
                                           const struct address_tally *tally)
{
    struct code_name name = symbolizer_name(builder->symbolizer, key->place);
    struct object *object = key->place.object;
    int line = 0;
    const char *file =
        object && builder->wishes.lines ? object_line(object, name.address, &line) : NULL;

    return (struct sampled_address){
        .row = {.symbol = name.symbol,
                .object = name.object,
                .path = name.path,
                .file = file,
                .event = key->event,
                .ip = tally->ip,
                .offset = name.offset,
                .object_address = name.address,
                .line = file ? (uint64_t)line : 0,
                .flags = object ? 0 : ADDRESS_KERNEL,
                .hits = tally->hits},
        .place = key->place,
        .name = name,
        .control_count = tally->control_count,
    };
}

/* Sets *unread to the path of a file that was sampled, but was gone or had been overwritten. */
static int resolve_addresses(const struct profile_builder *builder, struct hot_code *hot,
                             const char **unread)
{
    VECTOR(struct sampled_address) named = {0};
    const struct address_tally *tally = NULL;
    const void *key = NULL;
    int error = 0;

    for (size_t cursor = 0; !error && (tally = map_next(&builder->addresses, &cursor, &key));)
        error = vector_push(&named, name_address(builder, key, tally));
    error = error ?: hot_code_examine(hot, named.items, named.count);
    vector_for_each (address, &named) {
        const struct object *object = address->place.object;

        if (!error && address->row.hits.count)
            error = vector_push(&hot->profile->addresses, address->row);
        if (object && !address->row.symbol && address->row.path[0] == '/' &&
            (!object_has_file(object) || object_is_stale(object)))
            *unread = address->row.path;
    }
    vector_free(&named);
    vector_sort(&hot->profile->addresses, profile_address_compare);
    return error;
}

static int compare_processes(const void *left, const void *right)
{
    const struct profile_process *a = left;
    const struct profile_process *b = right;

    return COMPARE(a->event, b->event) ?: hits_compare(&a->hits, &b->hits) ?: COMPARE(a->pid, b->pid);
}

static int resolve_processes(const struct profile_builder *builder, struct profile *profile)
{
    const struct process_tally *tally = NULL;
    const void *found = NULL;

    for (size_t cursor = 0; (tally = map_next(&builder->processes, &cursor, &found));) {
        const struct process_key *key = found;

        if (vector_push(&profile->processes,
                        (struct profile_process){tally->comm, key->event, key->pid, tally->hits}))
            return -ENOMEM;
    }
    vector_sort(&profile->processes, compare_processes);
    return 0;
}

static int note_missing_names(const struct profile_builder *builder, const struct feed *feed,
                              const char *unread)
{
    int kernel_error = symbolizer_kernel_error(builder->symbolizer);
    /* Each object keeps its file open, so a want of descriptors still shows now. */
    int shortage = kernel_error == -ENOMEM  ? kernel_error
                   : kernel_error || unread ? limits_check_spare_files()
                                            : 0;
    struct failure failure = {0};
    int error = 0;

    if (failure_check(&failure, shortage, "name all of the code"))
        return feed_note(feed, PARTICIPANT_LOCAL, "%s", failure.text);
    if (kernel_error)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "the kernel hides its symbols: naming them takes root or CAP_SYSLOG, "
                          "and kernel.kptr_restrict below 2");
    if (!error && unread)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "%s was gone, overwritten or unreadable: its code has no names", unread);
    return error;
}

static int note_gaps(const struct profile_builder *builder, const struct feed *feed,
                     const char *unread, const char *unlisted)
{
    int error = note_missing_names(builder, feed, unread);

    if (!error && unlisted)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "cannot read the code of %s to annotate it (the kernel's needs "
                          "/proc/kcore)",
                          unlisted);
    if (!error && builder->calls.cut_short)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "too many different stacks: %s lack their inner frames",
                          format_count(builder->calls.cut_short).text);
    if (!error && builder->data.unlisted)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "too many different data addresses: %s samples count only by region",
                          format_count(builder->data.unlisted).text);
    return error;
}

int profile_builder_finish(struct profile_builder *builder, const struct feed *feed,
                           struct profile *profile)
{
    struct hot_code hot = {profile, feed->names, builder->wishes.functions_to_list, NULL};
    const char *unread = NULL;

    for (size_t i = 0; i < profile->events.count; i++) {
        profile->events.items[i].hits = builder->totals[i];
        profile->events.items[i].exact_samples = builder->exact_samples[i];
    }
    if (resolve_addresses(builder, &hot, &unread) || resolve_processes(builder, profile) ||
        call_tree_resolve(&builder->calls, feed->names, profile) ||
        data_tally_resolve(&builder->data, profile))
        return log_failure(-ENOMEM, "out of memory");
    return note_gaps(builder, feed, unread, hot.unreadable);
}
