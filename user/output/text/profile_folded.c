#include <inttypes.h>

#include "base/text.h"
#include "model/profile.h"
#include "output/profile_formats.h"

/* A semicolon in a name would start a new frame. */
static void write_frame(FILE *out, const char *name, char end)
{
    char safe[2 * NAMES_MAX_LENGTH];

    for (const char *letter = text_printable(name, safe, sizeof(safe)); *letter; letter++)
        fputc(*letter == ';' ? ':' : *letter, out);
    fputc(end, out);
}

static void write_stack(FILE *out, const struct profile *profile, uint64_t event,
                        const char *const *names, size_t depth, uint64_t count)
{
    if (profile->events.count > 1)
        write_frame(out, profile->events.items[event].name, ';');
    for (size_t i = 0; i < depth; i++)
        write_frame(out, names[i], i + 1 < depth ? ';' : ' ');
    fprintf(out, "%" PRIu64 "\n", count);
}

/* For a recording made without stacks. */
static int write_functions(FILE *out, const struct profile *profile)
{
    struct profile_groups groups = {0};
    int error = 0;

    for (size_t event = 0; event < profile->events.count && !error; event++) {
        error = profile_group(profile, event, VIEW_FUNCTION, &groups);
        vector_for_each (group, &groups.list)
            write_stack(out, profile, event, (const char *[]){group->object, group->symbol},
                        group->symbol ? 2 : 1, group->hits.count);
    }
    vector_free(&groups.list);
    return error;
}

int profile_folded_write(FILE *out, const struct report *report)
{
    const char *names[PROFILE_MAX_DEPTH];
    struct profile profile;
    int error = profile_from_report(report, &profile);

    vector_for_each (frame, &profile.frames)
        if (frame->count)
            write_stack(out, &profile, frame->event, names, profile_stack(&profile, frame, names),
                        frame->count);
    if (!error && !profile.frames.count)
        error = write_functions(out, &profile);
    profile_free(&profile);
    return error;
}
