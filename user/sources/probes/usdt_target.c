#include "sources/probes/usdt_target.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "host/object_path.h"
#include "host/process_maps.h"
#include "sources/probes/landing_sites.h"
#include "symbols/usdt_notes.h"

struct probe {
    struct usdt_note note;
    struct probe_file *file;
};

struct search {
    struct probe_sites *sites;
    struct usdt_names names;
    pid_t pid;
    VECTOR(struct probe_file *) files; /* those that were looked at */
    VECTOR(struct probe) probes;
};

static bool copy_trimmed(char *out, size_t size, const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    text_copy(out, MIN(size, (size_t)(end - start) + 1), start);
    return end > start && (size_t)(end - start) < size;
}

int usdt_names_parse(const char *request, struct usdt_names *names)
{
    const char *comma = strrchr(request, ',');
    const char *colon = comma ? memrchr(request, ':', (size_t)(comma - request)) : NULL;

    if (!colon)
        return -EINVAL;
    const char *first_colon = memrchr(request, ':', (size_t)(colon - request));
    const char *end_colon = strchr(comma, ':');
    char again[sizeof(names->provider)];
    *names = (struct usdt_names){0};
    bool is_whole =
        (!first_colon || copy_trimmed(names->object, PATH_MAX, request, first_colon)) &&
        copy_trimmed(names->provider, sizeof(names->provider),
                     first_colon ? first_colon + 1 : request, colon) &&
        copy_trimmed(names->begin, sizeof(names->begin), colon + 1, comma) &&
        copy_trimmed(names->end, sizeof(names->end), (end_colon ?: comma) + 1, strchr(comma, 0)) &&
        (!end_colon || (copy_trimmed(again, sizeof(again), comma + 1, end_colon) &&
                        strcasecmp(again, names->provider) == 0));
    return is_whole ? 0 : -EINVAL;
}

/* Manuals write query-start for query__start. */
static bool is_named(const char *name, const char *typed)
{
    for (; *typed; typed++, name++) {
        if (*typed == '-' && text_starts_with(name, "__"))
            name++;
        else if (tolower((unsigned char)*typed) != tolower((unsigned char)*name))
            return false;
    }
    return !*name;
}

static int look_at_file(struct search *search, struct probe_file *file)
{
    struct usdt_notes notes = {0};

    vector_for_each (known, &search->files)
        if (*known == file)
            return 0;
    int error = vector_push(&search->files, file) ?: usdt_notes_read(file->code.image, &notes);
    vector_for_each (note, &notes)
        error = error ?: vector_push(&search->probes, (struct probe){*note, file});
    vector_free(&notes);
    return error;
}

static int look_at_path(struct search *search, const char *path)
{
    struct probe_file *file = NULL;

    return probe_sites_file(search->sites, path, &file) ? 0 : look_at_file(search, file);
}

static int look_at_mapping(void *context, const struct file_mapping *mapping)
{
    struct search *search = context;
    char path[PATH_MAX];

    if (!mapping->executable || !mapping->inode ||
        object_path_of_mapping(search->pid, mapping, path))
        return 0;
    return look_at_path(search, path);
}

static int look_at_library(void *search, const char *name)
{
    char path[PATH_MAX];

    return object_path_of_library(name, path) ? 0 : look_at_path(search, path);
}

static bool has_provider(const struct search *search)
{
    vector_for_each (probe, &search->probes)
        if (is_named(probe->note.provider, search->names.provider))
            return true;
    return false;
}

/* The program comes first, then its libraries. */
static int find_probes(struct search *search, const struct child_options *process)
{
    struct probe_file *file = NULL;
    int error = target_file_open(search->sites, process, search->names.object, &file);

    if (error)
        return error;
    error = look_at_file(search, file);
    if (!error && !*search->names.object && !has_provider(search))
        error = process->argv ? elf_image_each_library(file->code.image, look_at_library, search)
                              : process_maps_each((uint32_t)process->pid, look_at_mapping, search);
    return error ? log_failure(error, "cannot look for USDT probes: %s", strerror(-error)) : 0;
}

static int order_probes(const void *left, const void *right)
{
    const struct usdt_note *a = &((const struct probe *)left)->note;
    const struct usdt_note *b = &((const struct probe *)right)->note;

    return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static int list_probes(struct search *search, const char *missing)
{
    const char *file = search->files.items[0]->name;
    const char *others = search->files.count > 1 ? " and its libraries" : "";
    bool is_provider_known = has_provider(search);

    if (!search->probes.count)
        return log_failure(-ESRCH,
                           "there are no USDT probes in %s%s; name a library that is loaded later, "
                           "as in PATH:PROVIDER:BEGIN,END, or time a function with --function",
                           file, others);
    log_error("there is no USDT probe %s:%s in %s%s; there are these:", search->names.provider,
              missing, file, others);
    vector_sort(&search->probes, order_probes);
    vector_for_each (probe, &search->probes)
        if ((probe == search->probes.items || order_probes(probe - 1, probe)) &&
            (!is_provider_known || is_named(probe->note.provider, search->names.provider)))
            log_info("  %s:%s", probe->note.provider, probe->note.name);
    return -ESRCH;
}

static bool is_wanted(const struct search *search, const struct probe *probe, const char *name)
{
    return is_named(probe->note.provider, search->names.provider) &&
           is_named(probe->note.name, name);
}

static bool has_probe(const struct search *search, const char *name)
{
    vector_for_each (probe, &search->probes)
        if (is_wanted(search, probe, name))
            return true;
    return false;
}

/* Whether the function that holds the probe also holds one of that name. */
static bool shares_function(const struct search *search, const struct probe *probe,
                            const char *name)
{
    struct extent extent;

    if (!code_file_extent(&probe->file->code, probe->note.address, &extent))
        return false;
    vector_for_each (other, &search->probes)
        if (other->file == probe->file && is_wanted(search, other, name) &&
            other->note.address >= extent.start && other->note.address < extent.end)
            return true;
    return false;
}

static int plan_label(const struct usdt_note *note, struct label_request label,
                      struct probe_site *site)
{
    static const uint8_t places[] = {[USDT_CONSTANT] = LABEL_CONSTANT,
                                     [USDT_REGISTER] = LABEL_IN_REGISTER,
                                     [USDT_MEMORY] = LABEL_IN_MEMORY};
    struct usdt_argument argument;

    if (!label.type)
        return 0;
    int error = usdt_argument_parse(note->arguments, label.argument, &argument);
    if (error)
        return log_failure(error, "--label: %s:%s %s arg%u; its arguments are '%s', from arg0",
                           note->provider, note->name,
                           error == -ERANGE ? "has no" : "gives no place that whylat can read for",
                           label.argument, note->arguments);
    /* Less than a pointer cannot be text. */
    site->plan.label_type =
        label.type == LABEL_TEXT && abs(argument.size) < 8 ? LABEL_NUMBER : label.type;
    site->plan.label_place = places[argument.place];
    site->plan.label_register = (uint16_t)argument.register_offset;
    site->plan.label_offset = argument.offset;
    site->label_size = argument.size;
    return 0;
}

static int add_probe(struct search *search, const struct probe *probe, uint32_t number,
                     const struct label_request *label)
{
    const struct usdt_note *note = &probe->note;
    struct probe_site *site = NULL;
    struct flow flow;
    int error = code_file_decode(&probe->file->code, note->address, &flow) && flow.is_nop
                    ? probe_sites_at(search->sites, probe->file, note->address, &site)
                    : -EILSEQ;

    if (!error && note->semaphore &&
        (!elf_image_offset_of(probe->file->code.image, note->semaphore,
                              &site->place.semaphore_offset) ||
         site->place.semaphore_offset > UINT32_MAX))
        error = -EILSEQ;
    if (error)
        return log_failure(error, "cannot probe %s:%s in %s: %s", note->provider, note->name,
                           probe->file->name,
                           error == -EILSEQ ? "its note does not fit the file" : strerror(-error));
    site->roles.shares_frame =
        shares_function(search, probe, label ? search->names.end : search->names.begin);
    if (!label) {
        site->roles.ends |= 1ULL << number;
        return 0;
    }
    site->roles.begins |= 1ULL << number;
    site->plan.is_start = true;
    return plan_label(note, *label, site);
}

static int add_probes(struct search *search, const struct label_request *label, uint32_t number,
                      struct probe_file *program)
{
    int error = 0;

    vector_for_each (probe, &search->probes) {
        if (!error && is_wanted(search, probe, search->names.end))
            error = add_probe(search, probe, number, NULL);
        if (error || !is_wanted(search, probe, search->names.begin))
            continue;
        error = add_probe(search, probe, number, label);
        if (!error && landing_sites_add(search->sites, probe->file, program))
            error = log_failure(-E2BIG, "too many probes; name fewer functions");
    }
    return error;
}

int usdt_target_add(struct probe_sites *sites, const struct child_options *process,
                    const struct function_requests *requests, uint32_t number)
{
    struct search search = {.sites = sites, .pid = process->pid};
    const struct usdt_names *names = &search.names;
    int error = usdt_names_parse(requests->list[number].text, &search.names);

    error = error ?: find_probes(&search, process);
    if (!error && !has_probe(&search, names->begin))
        error = list_probes(&search, names->begin);
    if (!error && !has_probe(&search, names->end))
        error = list_probes(&search, names->end);
    error =
        error ?: add_probes(&search, &requests->label, number, target_file_program(sites, process));
    vector_free(&search.files);
    vector_free(&search.probes);
    return error;
}
