#include "explain/profile/blocks.h"

#include "base/macros.h"

#define LONGEST_SPIN_LOOP 16
#define ENDS_BLOCK (INSTRUCTION_JUMP | INSTRUCTION_LEAVES | INSTRUCTION_UNDECODED)

static int compare_address(const void *address, const void *instruction)
{
    return COMPARE(*(const uint64_t *)address, ((const struct instruction *)instruction)->address);
}

struct instruction *instruction_at(const struct instructions *function, uint64_t address)
{
    return function->list.count ? bsearch(&address, function->list.items, function->list.count,
                                          sizeof(struct instruction), compare_address)
                                : NULL;
}

static void mark_if_spin(struct instruction *first, struct instruction *last)
{
    bool pauses = false;

    if (first > last || last - first >= LONGEST_SPIN_LOOP)
        return;
    for (const struct instruction *at = first; at <= last; at++)
        pauses |= at->flags & INSTRUCTION_PAUSE;
    for (struct instruction *at = first; pauses && at <= last; at++)
        at->flags |= INSTRUCTION_IN_SPIN;
}

void blocks_mark(struct instructions *function)
{
    bool starts = true;

    vector_for_each (instruction, &function->list) {
        struct instruction *target = instruction->flags & INSTRUCTION_JUMP
                                         ? instruction_at(function, instruction->target)
                                         : NULL;

        if (starts || instruction->flags & INSTRUCTION_UNDECODED)
            instruction->flags |= INSTRUCTION_STARTS_BLOCK;
        starts = instruction->flags & ENDS_BLOCK;
        if (target) {
            target->flags |= INSTRUCTION_STARTS_BLOCK;
            mark_if_spin(target, instruction);
        }
    }
}

bool blocks_next(const struct instructions *function, struct block *block)
{
    size_t first = block->first ? (size_t)(block->first - function->list.items) + block->length : 0;
    size_t end = first + 1;

    if (first >= function->list.count)
        return false;
    while (end < function->list.count &&
           !(function->list.items[end].flags & INSTRUCTION_STARTS_BLOCK))
        end++;
    *block = (struct block){function->list.items + first, end - first};
    return true;
}

bool block_is_loop(struct block block)
{
    const struct instruction *last = &block.first[block.length - 1];

    return last->flags & INSTRUCTION_JUMP && last->target == block.first->address;
}

bool blocks_are_uncertain(const struct instructions *function)
{
    vector_for_each (instruction, &function->list)
        if (instruction->flags & INSTRUCTION_UNDECODED ||
            (instruction->flags & INSTRUCTION_JUMP && !instruction->target))
            return true;
    return false;
}
