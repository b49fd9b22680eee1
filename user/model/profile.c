#include "model/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/format.h"
#include "base/text.h"

void hits_add(struct hits *into, const struct hits *from)
{
    into->count += from->count;
    into->weight += from->weight;
    for (int level = 0; level < LEVEL_COUNT; level++)
        into->levels[level] += from->levels[level];
    into->latency_count += from->latency_count;
    into->latency_sum += from->latency_sum;
    into->latency_max = MAX(into->latency_max, from->latency_max);
}

int hits_compare(const struct hits *a, const struct hits *b)
{
    return COMPARE(b->weight, a->weight) ?: COMPARE(b->count, a->count);
}

const char *memory_level_name(enum memory_level level)
{
    static const char *const names[LEVEL_COUNT] = {"l1",  "fill_buffer", "l2",   "l3",
                                                   "ram", "remote",      "other"};

    return names[level];
}

char *profile_rate(const struct profile_event *event, char out[PROFILE_RATE_SIZE])
{
    const char *manner = event->flags & PROFILE_FIXED_PERIOD ? "exactly" : "about";

    if (event->frequency)
        snprintf(out, PROFILE_RATE_SIZE, "%s %s a second", manner,
                 format_count(event->frequency).text);
    else if (event->nature == NATURE_CLOCK)
        snprintf(out, PROFILE_RATE_SIZE, "%s every %s", manner,
                 format_duration(event->period).text);
    else if (event->period == 1)
        text_copy(out, PROFILE_RATE_SIZE, "every event");
    else
        snprintf(out, PROFILE_RATE_SIZE, "%s every %s events", manner,
                 format_count(event->period).text);
    return out;
}

bool profile_is_multiplexed(const struct profile_event *event)
{
    return event->running_ns < event->enabled_ns - event->enabled_ns / 100;
}

static int compare_in_view(const void *left, const void *right, void *context)
{
    const struct profile_address *a = left;
    const struct profile_address *b = right;
    enum profile_view view = *(const enum profile_view *)context;
    int order = text_compare(a->path, b->path);

    if (order || view == VIEW_OBJECT)
        return order;
    if (view == VIEW_LINE)
        return text_compare(a->file, b->file) ?: COMPARE(a->line, b->line);
    /* The start keeps apart two static functions of the same name. */
    order = text_compare(a->symbol, b->symbol)
                ?: COMPARE(a->object_address - a->offset, b->object_address - b->offset);
    return order || view == VIEW_FUNCTION ? order : COMPARE(a->object_address, b->object_address);
}

int profile_address_compare(const void *left, const void *right)
{
    const struct profile_address *a = left;
    const struct profile_address *b = right;

    return COMPARE(a->event, b->event)
               ?: hits_compare(&a->hits, &b->hits)
                  ?: compare_in_view(a, b, &(enum profile_view){VIEW_ADDRESS});
}

static int compare_for_grouping(const void *left, const void *right, void *view)
{
    return compare_in_view(left, right, view) ?: profile_address_compare(left, right);
}

int profile_group(const struct profile *profile, uint64_t event, enum profile_view view,
                  struct profile_groups *groups)
{
    size_t last = 0;

    groups->list.count = 0;
    vector_for_each (address, &profile->addresses)
        if (address->event == event && vector_push(&groups->list, *address))
            return -ENOMEM;
    if (groups->list.count < 2)
        return 0;
    struct profile_address *list = groups->list.items;
    qsort_r(list, groups->list.count, sizeof(*list), compare_for_grouping, &view);
    for (size_t i = 1; i < groups->list.count; i++) {
        if (compare_in_view(&list[last], &list[i], &view))
            list[++last] = list[i];
        else
            hits_add(&list[last].hits, &list[i].hits);
    }
    groups->list.count = last + 1;
    vector_sort(&groups->list, profile_address_compare);
    return 0;
}

char *profile_describe(const struct profile_address *address, enum profile_view view, char *out,
                       size_t size)
{
    const char *object = address->object ?: "";

    if (view == VIEW_OBJECT)
        text_copy(out, size, address->path);
    else if (view == VIEW_LINE && address->file)
        snprintf(out, size, "%s:%" PRIu64 "<%s>", basename(address->file), address->line, object);
    else if (view == VIEW_LINE)
        snprintf(out, size, "(no line)<%s>", object);
    else if (view == VIEW_FUNCTION)
        snprintf(out, size, "%s<%s>", address->symbol ?: "(no symbol)", object);
    else if (address->symbol)
        snprintf(out, size, "%s+0x%" PRIx64 "<%s>", address->symbol, address->offset, object);
    else
        snprintf(out, size, "%s+0x%" PRIx64, object, address->offset);
    return out;
}

size_t profile_stack(const struct profile *profile, const struct profile_frame *frame,
                     const char *names[PROFILE_MAX_DEPTH])
{
    size_t free_slots = PROFILE_MAX_DEPTH;

    while (frame && free_slots) {
        names[--free_slots] = frame->name ?: "[unknown]";
        frame = frame->parent ? &profile->frames.items[frame->parent - 1] : NULL;
    }
    memmove(names, names + free_slots, (PROFILE_MAX_DEPTH - free_slots) * sizeof(*names));
    return PROFILE_MAX_DEPTH - free_slots;
}
