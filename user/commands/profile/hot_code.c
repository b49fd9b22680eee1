#include "commands/profile/hot_code.h"

#include <errno.h>

#include "explain/profile/uneven.h"
#include "symbols/code.h"
#include "symbols/disassembly.h"

#define FUNCTIONS_EXAMINED 100
/* Of a longer function, the listing has the sampled instructions and this many around each. */
#define WHOLE_LISTING 60
#define LISTING_CONTEXT 3

/* The addresses of one event in one function. */
struct function {
    struct sampled_address *first;
    size_t count;
    uint64_t weight;
    struct code code;
};

struct functions {
    VECTOR(struct function) list;
};

static int compare_places(const void *left, const void *right)
{
    const struct sampled_address *a = left;
    const struct sampled_address *b = right;

    return COMPARE(a->row.event, b->row.event)
               ?: COMPARE((uintptr_t)a->place.object, (uintptr_t)b->place.object)
                  ?: COMPARE(a->name.address, b->name.address);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left;
    const struct function *b = right;

    return COMPARE(a->first->row.event, b->first->row.event)
               ?: COMPARE(b->weight, a->weight)
                  ?: COMPARE(a->code.address, b->code.address);
}

static bool belongs_to(const struct function *function, const struct sampled_address *address)
{
    return function->first->row.event == address->row.event &&
           function->first->place.object == address->place.object &&
           address->name.address - function->code.address < function->code.size;
}

static int find_functions(struct sampled_address *addresses, size_t count,
                          struct functions *functions)
{
    struct function *last = NULL;

    for (struct sampled_address *address = addresses; address < addresses + count; address++) {
        if (!last || !belongs_to(last, address)) {
            struct code code = code_around(address->place, &address->name);

            if (vector_push(&functions->list, (struct function){.first = address, .code = code}))
                return -ENOMEM;
            last = &functions->list.items[functions->list.count - 1];
        }
        last->count++;
        last->weight += address->row.hits.weight;
    }
    vector_sort(&functions->list, compare_functions);
    return 0;
}

/* Past an instruction that capstone does not know, the next sampled address is a sure start. */
static int decode(const struct function *function, struct instructions *instructions)
{
    const struct code *code = &function->code;
    size_t next_sampled = 0;

    for (size_t at = 0; at < code->size;) {
        long used = disassemble(code->machine, code->bytes + at, code->size - at,
                                code->address + at, instructions);
        if (used < 0)
            return (int)used;
        if (at + (size_t)used == code->size)
            break;
        struct instruction unknown = {.address = code->address + at + (size_t)used,
                                      .flags = INSTRUCTION_UNDECODED,
                                      .text = "(not decoded)"};
        if (vector_push(&instructions->list, unknown))
            return -ENOMEM;
        while (next_sampled < function->count &&
               function->first[next_sampled].name.address <= unknown.address)
            next_sampled++;
        at = next_sampled < function->count
                 ? function->first[next_sampled].name.address - code->address
                 : code->size;
    }
    return 0;
}

static void join_samples(const struct function *function, struct instructions *instructions)
{
    for (size_t i = 0; i < function->count; i++) {
        struct sampled_address *address = &function->first[i];
        struct instruction *instruction = instruction_at(instructions, address->name.address);

        if (!instruction)
            continue;
        instruction->count = address->row.hits.count;
        instruction->control_count = address->control_count;
        if (instruction->flags & INSTRUCTION_IN_SPIN)
            address->row.flags |= ADDRESS_SPIN;
    }
}

static uint64_t offset_in(const struct function *function, uint64_t address)
{
    return function->first->name.symbol ? address - function->code.address : address;
}

static int judge_blocks(struct hot_code *hot, const struct function *function,
                        const struct instructions *instructions)
{
    const struct profile_address *row = &function->first->row;
    bool only_loops = blocks_are_uncertain(instructions);
    struct unevenness found;

    for (struct block block = {0}; blocks_next(instructions, &block);) {
        if ((only_loops && !block_is_loop(block)) ||
            !uneven_judge(&hot->profile->events.items[row->event], block, &found))
            continue;
        struct profile_uneven uneven = {
            .symbol = row->symbol,
            .object = row->object,
            .reason = found.reason,
            .explanation = names_intern(hot->names, found.explanation),
            .event = row->event,
            .offset = offset_in(function, block.first->address),
            .instructions = found.instructions,
            .samples = found.samples,
            .fewest = found.fewest,
            .most = found.most,
        };
        if (vector_push(&hot->profile->uneven, uneven))
            return -ENOMEM;
    }
    return 0;
}

static bool is_listed(const struct instructions *instructions, size_t index)
{
    size_t end = MIN(index + LISTING_CONTEXT + 1, instructions->list.count);

    for (size_t near = SATURATING_SUB(index, LISTING_CONTEXT); near < end; near++)
        if (instructions->list.items[near].count)
            return true;
    return instructions->list.count <= WHOLE_LISTING;
}

static int list_function(struct hot_code *hot, const struct function *function,
                         const struct instructions *instructions)
{
    const struct profile_address *row = &function->first->row;
    struct object *object = function->first->place.object;
    uint64_t flags = LISTING_FUNCTION_START;

    for (size_t i = 0; i < instructions->list.count; i++) {
        const struct instruction *instruction = &instructions->list.items[i];
        int line = 0;

        if (!is_listed(instructions, i)) {
            flags |= LISTING_AFTER_GAP;
            continue;
        }
        const char *file = object ? object_line(object, instruction->address, &line) : NULL;
        flags |= instruction->flags & INSTRUCTION_STARTS_BLOCK ? LISTING_BLOCK_START : 0;
        flags |= instruction->flags & INSTRUCTION_IN_SPIN ? LISTING_SPIN : 0;
        struct profile_instruction listed = {
            .symbol = row->symbol,
            .object = row->object,
            .text = names_intern(hot->names, instruction->text),
            .file = file,
            .event = row->event,
            .object_address = instruction->address,
            .offset = offset_in(function, instruction->address),
            .line = file ? (uint64_t)line : 0,
            .flags = flags,
            .count = instruction->count,
        };
        if (vector_push(&hot->profile->listing, listed))
            return -ENOMEM;
        flags = 0;
    }
    return 0;
}

static int examine(struct hot_code *hot, struct function *function, bool listed)
{
    struct instructions instructions = {0};
    int error = code_read(function->first->place.object, &function->code)
                    ? decode(function, &instructions)
                    : -ENOTSUP;

    if (!error) {
        blocks_mark(&instructions);
        join_samples(function, &instructions);
        error = judge_blocks(hot, function, &instructions);
    }
    if (!error && listed)
        error = list_function(hot, function, &instructions);
    if (error == -ENOTSUP && listed && !hot->unreadable)
        hot->unreadable = function->first->name.symbol ?: function->first->name.object;
    vector_free(&instructions.list);
    free(function->code.bytes);
    return error == -ENOTSUP ? 0 : error;
}

int hot_code_examine(struct hot_code *hot, struct sampled_address *addresses, size_t count)
{
    struct functions functions = {0};
    size_t ranks[PROFILE_MAX_EVENTS] = {0};

    if (!count)
        return 0;
    qsort(addresses, count, sizeof(*addresses), compare_places);
    int error = find_functions(addresses, count, &functions);
    vector_for_each (function, &functions.list) {
        size_t rank = ranks[function->first->row.event]++;

        if (!error && function->weight && rank < MAX(FUNCTIONS_EXAMINED, hot->functions_to_list))
            error = examine(hot, function, rank < hot->functions_to_list);
    }
    vector_free(&functions.list);
    return error;
}
