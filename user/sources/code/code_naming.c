#include "sources/code/code_naming.h"

#include <stdbool.h>

#include "base/macros.h"
#include "base/scale.h"

#define MAX_FUNCTIONS 256
#define MAX_USUAL_FUNCTIONS 8192
#define ENOUGH_USUAL_PATHS 16
#define RARE_PART 20
#define NEGLIGIBLE_PART 10
#define MOST_CHANCE 0.2

struct function {
    struct code_frame frame;
    const struct call_path *path;
    uint64_t ns;
    uint64_t depth_ns; /* its distance from the innermost frame, times each path's time */
    unsigned samples;
};

struct functions {
    struct function list[MAX_FUNCTIONS];
    size_t count;
    uint64_t covered_ns; /* from the start to the last sample */
    bool are_amid;       /* only samples amid the iteration count */
};

static bool occurs_earlier(const struct call_path *path, size_t place)
{
    for (size_t i = 0; i < place; i++)
        if (path->frames[i].name == path->frames[place].name)
            return true;
    return false;
}

void usual_code_add(struct usual_code *usual, const struct call_path *path)
{
    if (!usual->paths_with.key_size)
        usual->paths_with = MAP_OF(const char *, uint64_t);
    if (usual->paths_with.count >= MAX_USUAL_FUNCTIONS)
        usual_code_free(usual);
    usual->paths++;
    for (size_t i = 0; i < path->depth; i++) {
        uint64_t *count =
            occurs_earlier(path, i) ? NULL : map_insert(&usual->paths_with, &path->frames[i].name);

        if (count)
            ++*count;
    }
}

void usual_code_free(struct usual_code *usual)
{
    map_free(&usual->paths_with);
    usual->paths = 0;
}

/* The most that a normal iteration spends in a function. */
static uint64_t usual_ns(const struct usual_code *usual, const char *name, uint64_t median_ns)
{
    if (!usual || usual->paths < ENOUGH_USUAL_PATHS)
        return median_ns;
    const uint64_t *count = map_find(&usual->paths_with, &name);

    return count && *count > usual->paths / RARE_PART ? median_ns : median_ns / RARE_PART * 2;
}

static void add_path(struct functions *functions, const struct call_path *path, uint64_t ns)
{
    for (size_t place = 0; place < path->depth; place++) {
        struct function *function = functions->list;

        if (occurs_earlier(path, place))
            continue;
        while (function < functions->list + functions->count &&
               function->frame.name != path->frames[place].name)
            function++;
        if (function == functions->list + MAX_FUNCTIONS)
            continue;
        if (function == functions->list + functions->count)
            functions->list[functions->count++] =
                (struct function){path->frames[place], path, 0, 0, 0};
        function->ns += ns;
        function->samples++;
        function->depth_ns += place * ns;
    }
}

/*
 * Samples are too coarse to tell a function that took a little longer than usual. And a lone one,
 * which stands for a whole tick, may have hit the usual work by chance, unless it is amid a spike.
 */
static uint64_t extra_ns(const struct functions *functions, const struct function *function,
                         uint64_t median_ns, const struct usual_code *usual)
{
    uint64_t normal_ns = usual_ns(usual, function->frame.name, median_ns);
    double chance = function->frame.type < FRAME_COLLECTOR;

    if (functions->are_amid && function->samples == 1)
        return SATURATING_SUB(function->ns, normal_ns);
    for (unsigned i = 0; i < function->samples && chance > MOST_CHANCE; i++)
        chance *= (double)normal_ns / (double)functions->covered_ns;
    return chance <= MOST_CHANCE && function->ns > normal_ns + normal_ns / 2
               ? function->ns - normal_ns
               : 0;
}

static int rank_of(enum frame_type type)
{
    return type >= FRAME_COLLECTOR ? 0 : 1 + (int)type;
}

static bool is_better(const struct function *a, const struct function *b)
{
    if (!b || rank_of(a->frame.type) != rank_of(b->frame.type))
        return !b || rank_of(a->frame.type) < rank_of(b->frame.type);
    return (double)a->depth_ns / (double)a->ns < (double)b->depth_ns / (double)b->ns;
}

/* The usual work comes before and after a spike, so a sample far from both ends is in the spike. */
static bool is_amid(const struct call_path *path, uint64_t start_ns, uint64_t end_ns,
                    uint64_t median_ns)
{
    return path->time_ns > start_ns + median_ns && path->time_ns + median_ns <= end_ns;
}

struct named_code code_name_of(const struct call_path *paths, size_t count, uint64_t start_ns,
                               uint64_t end_ns, uint64_t median_ns, const struct usual_code *usual)
{
    struct functions functions = {
        .covered_ns = count ? MAX(SATURATING_SUB(paths[count - 1].time_ns, start_ns), 1) : 1};
    struct named_code named = {0};
    const struct function *best = NULL;
    uint64_t most_ns = 0;
    uint64_t longest_ns = 0;
    uint64_t seen_ns = start_ns;

    for (size_t i = 0; i < count; i++)
        functions.are_amid |= is_amid(&paths[i], start_ns, end_ns, median_ns);
    for (const struct call_path *path = paths; path < paths + count; path++) {
        uint64_t ns = SATURATING_SUB(path->time_ns, MAX(path->since_ns, seen_ns));

        named.sampled_ns += ns;
        seen_ns = MAX(seen_ns, path->time_ns);
        if (!ns || (functions.are_amid && !is_amid(path, start_ns, end_ns, median_ns)))
            continue;
        add_path(&functions, path, ns);
        longest_ns = MAX(longest_ns, ns);
    }
    for (size_t i = 0; i < functions.count; i++)
        most_ns = MAX(most_ns, extra_ns(&functions, &functions.list[i], median_ns, usual));
    /* The innermost function wins that lacks no more than the usual work, or one stray sample. */
    uint64_t spare_ns = MAX(MAX(median_ns + median_ns / 2, longest_ns), most_ns / NEGLIGIBLE_PART);

    for (const struct function *function = functions.list;
         function < functions.list + functions.count; function++) {
        uint64_t ns = extra_ns(&functions, function, median_ns, usual);

        if (ns && 2 * ns >= most_ns &&
            (function->frame.type >= FRAME_COLLECTOR || ns + spare_ns >= most_ns) &&
            is_better(function, best))
            best = function;
    }
    if (best) {
        named.frame = best->frame;
        named.path = best->path;
    }
    return named;
}

uint64_t code_ruled_out_ns(const struct call_path *paths, size_t count, uint64_t start_ns,
                           uint64_t end_ns)
{
    uint64_t seen_ns = start_ns;
    uint64_t ns = 0;

    for (const struct call_path *path = paths; path < paths + count; path++) {
        uint64_t omitted_ns = (path->time_ns - seen_ns) * path->omitted_percent / 100;
        uint64_t own_ns = SATURATING_SUB(path->time_ns, MAX(path->since_ns, seen_ns));

        ns += MAX(omitted_ns, path->frames->type == FRAME_SYSCALL ? own_ns : 0);
        seen_ns = path->time_ns;
    }
    /* The time after the last sample is taken to be like that before it. */
    return ns ? scale(ns, end_ns - start_ns, seen_ns - start_ns) : 0;
}
