#include "symbols/unwind.h"

#include <string.h>

#include "symbols/unwind_rule.h"

/* Pointer authentication signs a return address in its high bits. */
#if defined(__aarch64__)
#define ADDRESS_MASK ((1ULL << 48) - 1)
#else
#define ADDRESS_MASK UINT64_MAX
#endif

struct unwinder unwinder_for(struct symbolizer *symbolizer)
{
    return (struct unwinder){symbolizer, MAP_OF(struct place, struct unwind_rule)};
}

static struct unwind_rule rule_at(struct unwinder *unwinder, struct place place)
{
    struct unwind_rule *known = map_find(&unwinder->rules, &place);

    if (known)
        return *known;
    struct unwind_rule rule = unwind_rule_at(place);
    known = map_insert(&unwinder->rules, &place);
    if (known)
        *known = rule;
    return rule;
}

/* Leaves `result` alone for a register that is unchanged. */
static bool evaluate(struct unwind_value value, const struct user_stack *stack,
                     const struct frame_registers *now, uint64_t caller_stack, uint64_t *result)
{
    if (value.base < BASE_STACK)
        return value.base == BASE_UNCHANGED;
    uint64_t base = value.base == BASE_STACK   ? now->stack
                    : value.base == BASE_FRAME ? now->frame
                                               : caller_stack;
    uint64_t address = base + (uint64_t)(int64_t)value.offset;
    uint64_t at = address - stack->bytes_address;

    if (!value.is_stored)
        *result = address;
    else if (at < stack->byte_count && stack->byte_count - at >= sizeof(*result))
        memcpy(result, stack->bytes + at, sizeof(*result));
    else
        return false;
    return true;
}

static bool step(const struct unwind_rule *rule, const struct user_stack *stack,
                 struct frame_registers *now)
{
    struct frame_registers caller = {.ip = now->link, .frame = now->frame};

    if (!evaluate(rule->caller_stack, stack, now, 0, &caller.stack) || caller.stack < now->stack ||
        !evaluate(rule->return_address, stack, now, caller.stack, &caller.ip))
        return false;
    /* After an epilogue has popped it, its slot can lie below the copy. */
    evaluate(rule->caller_frame, stack, now, caller.stack, &caller.frame);
    caller.ip &= ADDRESS_MASK;
    *now = caller;
    return true;
}

static bool add_frame(struct unwinder *unwinder, uint32_t pid, uint64_t address,
                      struct unwound *unwound, struct unwind_rule *rule)
{
    size_t depth = unwound->depth;

    if (depth == UNWIND_MAX_DEPTH || !address)
        return false;
    bool is_code = symbolizer_locate(unwinder->symbolizer, pid, address - (depth > 0),
                                     &unwound->places[depth]);
    if (!is_code && depth > 0)
        return false;
    *rule = rule_at(unwinder, unwound->places[depth]);
    unwound->addresses[unwound->depth++] = address;
    unwound->is_complete = rule->return_address.base == BASE_UNDEFINED;
    return !unwound->is_complete;
}

/* On arm64 a leaf without an unwind table, as in the vDSO, has its caller only in a register. */
static bool called_from_link(struct unwinder *unwinder, uint32_t pid,
                             const struct user_stack *stack, const struct unwound *unwound)
{
    uint64_t link = stack->registers.link & ADDRESS_MASK;
    struct place caller;

    return unwound->depth == 1 && link &&
           symbolizer_locate(unwinder->symbolizer, pid, link, &caller) &&
           caller.object != unwound->places[0].object;
}

void unwind(struct unwinder *unwinder, uint32_t pid, const struct user_stack *stack,
            struct unwound *unwound)
{
    struct frame_registers registers = stack->registers;
    struct unwind_rule rule;
    size_t next = 0;

    unwound->depth = 0;
    unwound->is_complete = !registers.ip;
    while (add_frame(unwinder, pid, registers.ip, unwound, &rule) && step(&rule, stack, &registers))
        continue;
    if (called_from_link(unwinder, pid, stack, unwound))
        add_frame(unwinder, pid, stack->registers.link & ADDRESS_MASK, unwound, &rule);
    if (unwound->is_complete)
        return;
    /* The kernel's chain holds those of the frames so far that keep a frame pointer, then more. */
    for (size_t i = 0; i < unwound->depth && next < stack->chain_length; i++)
        next += stack->chain[next] == unwound->addresses[i];
    while (next && next < stack->chain_length &&
           add_frame(unwinder, pid, stack->chain[next], unwound, &rule))
        next++;
}
