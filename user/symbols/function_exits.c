/*
 * A probe overwrites a byte, so one in data or inside an instruction would damage the program.
 * The walk therefore follows the flow of control, and gives up on whatever is in doubt.
 */
#include "symbols/function_exits.h"

#include <dwarf.h>
#include <errno.h>

#include "base/macros.h"
#include "base/map.h"

#define MAX_PARTS 16
#define MAX_UNSIZED_BYTES 65536
/* Probes in a function with more callers, such as free, would slow much else down. */
#define MAX_CALLERS_OF_FOLLOWED 16

struct part {
    struct extent extent;
    uint64_t first_data;  /* the lowest address in it that an instruction reads or takes */
    bool has_hidden_code; /* that no direct jump leads to */
    bool is_unsized;
    bool is_swept;
};

struct walk {
    const struct code_file *file;
    struct function_exits *exits;
    uint64_t function;
    struct part parts[MAX_PARTS];
    size_t part_count;
    struct map sizes; /* of the instructions seen, by address */
    struct addresses queue;
    int error;
};

static void add(struct walk *walk, struct addresses *list, uint64_t address)
{
    walk->error = walk->error ?: vector_push(list, address);
}

static struct part *part_at(struct walk *walk, uint64_t address)
{
    for (struct part *part = walk->parts; part < walk->parts + walk->part_count; part++)
        if (address >= part->extent.start && address < part->extent.end)
            return part;
    return NULL;
}

static void add_part(struct walk *walk, struct extent extent)
{
    /* In Go, a recovered panic resumes after the function's last return. */
    walk->parts[walk->part_count++] =
        (struct part){.extent = extent,
                      .first_data = UINT64_MAX,
                      .has_hidden_code = extent.has_landing_pads || walk->file->is_go};
}

static bool has_many_callers(struct walk *walk, uint64_t function)
{
    struct addresses calls = {0};

    walk->error = walk->error ?: code_file_find_calls(walk->file, function, &calls);
    bool has_many = calls.count > MAX_CALLERS_OF_FOLLOWED;
    vector_free(&calls);
    return has_many;
}

static void follow_jump(struct walk *walk, const struct flow *flow)
{
    struct extent extent;

    if (flow->target >= walk->function && flow->target <= walk->exits->entry.address)
        walk->exits->loops_to_entry = true;
    if (!part_at(walk, flow->target)) {
        if (walk->part_count == MAX_PARTS || !code_file_extent(walk->file, flow->target, &extent) ||
            !code_file_starts_instruction(walk->file, &extent, flow->target) ||
            has_many_callers(walk, flow->target)) {
            add(walk, &walk->exits->jumps, flow->address);
            return;
        }
        add_part(walk, extent);
    }
    add(walk, &walk->queue, flow->target);
}

/* A tail call comes after the function has given up its stack frame. */
static bool holds_frame(const struct code_file *file, uint64_t address)
{
    bool is_x86 = file->image->machine == EM_X86_64;
    Dwarf_Frame *frame = object_frame(file->object, address);
    Dwarf_Op *rule = NULL;
    size_t count = 0;
    bool holds = frame && dwarf_frame_cfa(frame, &rule, &count) == 0 && count &&
                 !(rule->atom == DW_OP_bregx && rule->number == (is_x86 ? 7 : 31) &&
                   rule->number2 == (is_x86 ? 8 : 0));

    free(frame);
    return holds;
}

static bool is_switch(struct walk *walk, const struct flow *flow, bool follows_addition)
{
    uint64_t first_case = 0;

    if (flow->relative) /* through one pointer, as in the GOT */
        return false;
    if (walk->file->has_fixed_address &&
        code_file_read(walk->file, flow->absolute, &first_case, sizeof(first_case)) &&
        first_case != walk->function && part_at(walk, first_case))
        return true;
    return follows_addition || walk->file->is_go || holds_frame(walk->file, flow->address);
}

static void note_data(struct part *part, uint64_t address)
{
    if (address > part->extent.start && address < part->extent.end)
        part->first_data = MIN(part->first_data, address);
}

/* Returns whether the next instruction runs too. */
static bool visit(struct walk *walk, struct part *part, const struct flow *flow,
                  const struct flow *previous)
{
    bool is_arm64 = walk->file->image->machine == EM_AARCH64;
    uint32_t word = 0;

    /* A switch on arm64 takes the address of a case: "adr; add; br". */
    if (!is_arm64 || !code_file_read(walk->file, flow->address + 8, &word, sizeof(word)) ||
        (word & 0xfffffc1f) != 0xd61f0000)
        note_data(part, flow->relative);
    if (walk->file->has_fixed_address)
        note_data(part, flow->absolute);
    if (flow->kind == FLOW_RETURN)
        add(walk, &walk->exits->returns, flow->address);
    if (flow->kind == FLOW_JUMP || flow->kind == FLOW_BRANCH)
        follow_jump(walk, flow);
    if (flow->kind == FLOW_INDIRECT_JUMP) {
        part->has_hidden_code |= !flow->relative;
        if (!is_switch(walk, flow, previous->is_addition))
            add(walk, &walk->exits->jumps, flow->address);
    }
    /* Without a size, nothing tells a call that returns from one that ends the function. */
    walk->exits->is_incomplete |= flow->kind == FLOW_CALL && part->is_unsized;
    return flow->kind == FLOW_NEXT || flow->kind == FLOW_BRANCH ||
           (flow->kind == FLOW_CALL && !part->is_unsized);
}

static void walk_from(struct walk *walk, uint64_t address)
{
    struct part *part = part_at(walk, address);
    struct flow previous = {0};
    struct flow flow;

    for (; !walk->error && !map_find(&walk->sizes, &address); address += flow.size) {
        if (address >= part->extent.end || !code_file_decode(walk->file, address, &flow)) {
            walk->exits->is_incomplete |= previous.kind != FLOW_CALL || address < part->extent.end;
            return;
        }
        uint8_t *size = map_insert(&walk->sizes, &address);
        if (!size) {
            walk->error = -ENOMEM;
            return;
        }
        *size = flow.size;
        if (!visit(walk, part, &flow, &previous))
            return;
        previous = flow;
    }
}

/* Queues the code of a gap if it decodes to exactly the next known instruction. Gives that. */
static uint64_t sweep_gap(struct walk *walk, const struct part *part, uint64_t address)
{
    size_t queued = walk->queue.count;
    uint64_t end = address;
    struct flow flow;

    while (end < part->extent.end && !map_find(&walk->sizes, &end))
        end++;
    for (bool starts_block = true; address < end && code_file_decode(walk->file, address, &flow);
         address += flow.size) {
        if (starts_block)
            add(walk, &walk->queue, address);
        starts_block = flow.kind != FLOW_NEXT;
    }
    if (address != end) {
        walk->queue.count = queued;
        walk->exits->is_incomplete = true;
    }
    return end;
}

/* The cases of a switch and the landing pads of exceptions lie between what the walk has seen. */
static void sweep(struct walk *walk, struct part *part)
{
    part->is_swept = true;
    if (part->is_unsized || part->first_data != UINT64_MAX) {
        walk->exits->is_incomplete = true;
        return;
    }
    for (uint64_t address = part->extent.start; address < part->extent.end && !walk->error;) {
        const uint8_t *size = map_find(&walk->sizes, &address);

        address = size ? address + *size : sweep_gap(walk, part, address);
    }
}

static bool is_safe(struct walk *walk, uint64_t address)
{
    struct flow flow;

    for (uint64_t before = address - FLOW_MAX_SIZE; before != address; before++) {
        const uint8_t *size = map_find(&walk->sizes, &before);

        if (size && before + *size > address)
            return false;
    }
    return address < part_at(walk, address)->first_data &&
           code_file_decode(walk->file, address, &flow) && !flow.is_refused;
}

static void keep_safe(struct walk *walk, struct addresses *list)
{
    size_t kept = 0;

    vector_for_each (address, list)
        if (is_safe(walk, *address))
            list->items[kept++] = *address;
    walk->exits->is_incomplete |= kept < list->count;
    list->count = kept;
}

static bool sweep_next(struct walk *walk)
{
    for (struct part *part = walk->parts; part < walk->parts + walk->part_count; part++) {
        if (part->has_hidden_code && !part->is_swept) {
            sweep(walk, part);
            return true;
        }
    }
    return false;
}

int function_exits_find(const struct code_file *file, uint64_t function,
                        struct function_exits *exits)
{
    struct walk walk = {
        .file = file, .exits = exits, .function = function, .sizes = MAP_OF(uint64_t, uint8_t)};
    struct extent extent;

    *exits = (struct function_exits){0};
    if (!code_file_probe_point(file, function, &exits->entry))
        return -EILSEQ;
    bool is_sized = code_file_extent(file, function, &extent) && function < extent.end;
    add_part(&walk,
             is_sized ? extent : (struct extent){function, function + MAX_UNSIZED_BYTES, false});
    walk.parts[0].is_unsized = !is_sized;
    if (!part_at(&walk, function))
        return -EILSEQ;
    add(&walk, &walk.queue, function);
    do {
        while (walk.queue.count && !walk.error)
            walk_from(&walk, walk.queue.items[--walk.queue.count]);
    } while (!walk.error && sweep_next(&walk));
    keep_safe(&walk, &exits->returns);
    keep_safe(&walk, &exits->jumps);
    map_free(&walk.sizes);
    vector_free(&walk.queue);
    return walk.error;
}

void function_exits_free(struct function_exits *exits)
{
    vector_free(&exits->returns);
    vector_free(&exits->jumps);
}
