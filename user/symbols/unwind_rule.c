#include "symbols/unwind_rule.h"

#include <dwarf.h>

#include "symbols/elf_image.h"

/* DWARF's numbers for the registers. */
#if defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#define STACK_REGISTER 31
#define FRAME_REGISTER 29
/* A frame record does not tell the caller's stack pointer, so the kernel's walk must take over. */
static const struct unwind_rule by_frame_pointer = {0};
#else
#define OWN_MACHINE EM_X86_64
#define STACK_REGISTER 7
#define FRAME_REGISTER 6
static const struct unwind_rule by_frame_pointer = {
    .caller_stack = {16, BASE_FRAME, false},
    .caller_frame = {0, BASE_FRAME, true},
    .return_address = {8, BASE_FRAME, true},
};
#endif

static uint8_t base_of(uint64_t number)
{
    if (number == STACK_REGISTER)
        return BASE_STACK;
    return number == FRAME_REGISTER ? BASE_FRAME : BASE_UNKNOWN;
}

/* `is_location`: the operations give where the value is stored, not the value. */
static struct unwind_value translate(const Dwarf_Op *operations, size_t count, bool is_location)
{
    struct unwind_value value = {.is_stored = is_location};

    for (const Dwarf_Op *step = operations; step < operations + count; step++) {
        bool is_last = step + 1 == operations + count;

        if (step->atom == DW_OP_call_frame_cfa)
            value.base = BASE_CALLER_STACK;
        else if (step->atom == DW_OP_bregx)
            value =
                (struct unwind_value){(int32_t)step->number2, base_of(step->number), is_location};
        else if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31)
            value = (struct unwind_value){(int32_t)step->number, base_of(step->atom - DW_OP_breg0),
                                          is_location};
        else if (step->atom == DW_OP_plus_uconst)
            value.offset += (int32_t)step->number;
        else if (is_last && step->atom == (is_location ? DW_OP_stack_value : DW_OP_deref))
            value.is_stored = !is_location;
        else
            return (struct unwind_value){0};
    }
    return value;
}

static struct unwind_value register_rule(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;

    if (dwarf_frame_register(frame, number, room, &operations, &count))
        return (struct unwind_value){0};
    if (!count)
        return (struct unwind_value){.base = operations ? BASE_UNDEFINED : BASE_UNCHANGED};
    return translate(operations, count, true);
}

struct unwind_rule unwind_rule_at(struct place place)
{
    const struct elf_image *image = object_image(place.object);
    struct unwind_rule rule = {0};
    Dwarf_Op *operations = NULL;
    size_t count = 0;

    /* The stack of a 32-bit program is left to the kernel's own walk. */
    if (image && image->machine != OWN_MACHINE)
        return rule;
    Dwarf_Frame *frame = object_frame(place.object, object_address_of(place.object, place.offset));
    if (frame && dwarf_frame_cfa(frame, &operations, &count) == 0) {
        /* The rule of x86's PLT goes by the ip. Its first term holds once a stub is bound. */
        bool is_plt = OWN_MACHINE == EM_X86_64 && count > 1 && operations[1].atom == DW_OP_breg16;

        rule.caller_stack = translate(operations, is_plt ? 1 : count, false);
        rule.caller_frame = register_rule(frame, FRAME_REGISTER);
        rule.return_address = register_rule(frame, dwarf_frame_info(frame, NULL, NULL, NULL));
    }
    free(frame);
    return rule.caller_stack.base && rule.return_address.base ? rule : by_frame_pointer;
}
