#include "symbols/disassembly.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>

#include "base/text.h"

#define STARTS_WITH_ANY(text, ...) starts_with_any(text, (const char *const[]){__VA_ARGS__, NULL})

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* By mnemonic, since capstone 4 calls many vector stores reads. The destination comes first. */
static uint32_t x86_access(const char *mnemonic, const cs_x86 *detail)
{
    uint32_t flags = 0;

    if (STARTS_WITH_ANY(mnemonic, "push", "call"))
        flags = INSTRUCTION_STORE;
    else if (STARTS_WITH_ANY(mnemonic, "ret", "leave") || text_equal(mnemonic, "pop"))
        flags = INSTRUCTION_LOAD;
    else if (STARTS_WITH_ANY(mnemonic, "lea", "nop", "prefetch"))
        return 0;
    for (int i = 0; i < detail->op_count; i++) {
        if (detail->operands[i].type != X86_OP_MEM)
            continue;
        if (i > 0 || (STARTS_WITH_ANY(mnemonic, "cmp", "test", "push", "call", "jmp", "div", "idiv",
                                      "mul", "imul", "fld") &&
                      !text_starts_with(mnemonic, "cmpxchg")))
            flags |= INSTRUCTION_LOAD;
        else if (STARTS_WITH_ANY(mnemonic, "mov", "vmov", "set", "stos", "fst", "vextract"))
            flags |= INSTRUCTION_STORE;
        else
            flags |= INSTRUCTION_LOAD | INSTRUCTION_STORE;
    }
    return flags;
}

static void describe_x86(csh handle, const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86 *detail = &decoded->detail->x86;
    const char *mnemonic = decoded->mnemonic;

    instruction->flags = x86_access(mnemonic, detail);
    if (STARTS_WITH_ANY(mnemonic, "lock", "rep ", "mfence", "lfence", "sfence", "div", "idiv",
                        "vdiv", "sqrt", "vsqrt", "cpuid", "rdtsc", "rdrand", "clflush",
                        "syscall") ||
        (text_equal(mnemonic, "xchg") && instruction->flags))
        instruction->flags |= INSTRUCTION_SLOW;
    if (text_equal(mnemonic, "pause"))
        instruction->flags |= INSTRUCTION_PAUSE | INSTRUCTION_SLOW;
    if (cs_insn_group(handle, decoded, CS_GRP_JUMP) || text_starts_with(mnemonic, "loop"))
        instruction->flags |= INSTRUCTION_JUMP;
    if (cs_insn_group(handle, decoded, CS_GRP_CALL) || cs_insn_group(handle, decoded, CS_GRP_RET))
        instruction->flags |= INSTRUCTION_LEAVES;
    if (instruction->flags & (INSTRUCTION_JUMP | INSTRUCTION_LEAVES) && detail->op_count == 1 &&
        detail->operands[0].type == X86_OP_IMM)
        instruction->target = (uint64_t)detail->operands[0].imm;
}

static void describe_arm64(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const char *mnemonic = decoded->mnemonic;

    if (text_starts_with(mnemonic, "ld"))
        instruction->flags = INSTRUCTION_LOAD;
    else if (text_starts_with(mnemonic, "st"))
        instruction->flags = INSTRUCTION_STORE;
    else if (STARTS_WITH_ANY(mnemonic, "dmb", "dsb", "udiv", "sdiv", "fdiv", "fsqrt", "svc"))
        instruction->flags = INSTRUCTION_SLOW;
    else if (STARTS_WITH_ANY(mnemonic, "yield", "wfe", "isb"))
        instruction->flags = INSTRUCTION_PAUSE | INSTRUCTION_SLOW;
    else if (STARTS_WITH_ANY(mnemonic, "b.", "cbz", "cbnz", "tbz", "tbnz") ||
             text_equal(mnemonic, "b") || text_equal(mnemonic, "br"))
        instruction->flags = INSTRUCTION_JUMP;
    else if (STARTS_WITH_ANY(mnemonic, "bl", "ret"))
        instruction->flags = INSTRUCTION_LEAVES;
    if (instruction->flags & (INSTRUCTION_JUMP | INSTRUCTION_LEAVES) && detail->op_count &&
        detail->operands[detail->op_count - 1].type == ARM64_OP_IMM)
        instruction->target = (uint64_t)detail->operands[detail->op_count - 1].imm;
}

static bool open_decoder(int machine, csh *handle)
{
    if (machine == EM_AARCH64)
        return cs_open(CS_ARCH_ARM64, CS_MODE_ARM, handle) == CS_ERR_OK;
    return (machine == EM_X86_64 || machine == EM_386) &&
           cs_open(CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, handle) == CS_ERR_OK;
}

long disassemble(int machine, const unsigned char *code, size_t size, uint64_t address,
                 struct instructions *instructions)
{
    const unsigned char *next = code;
    csh handle = 0;

    if (!open_decoder(machine, &handle))
        return -ENOTSUP;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = cs_malloc(handle);
    int error = decoded ? 0 : -ENOMEM;
    while (!error && cs_disasm_iter(handle, &next, &size, &address, decoded)) {
        struct instruction instruction = {.address = decoded->address};

        snprintf(instruction.text, sizeof(instruction.text), "%.20s%s%.78s", decoded->mnemonic,
                 *decoded->op_str ? " " : "", decoded->op_str);
        if (machine == EM_AARCH64)
            describe_arm64(decoded, &instruction);
        else
            describe_x86(handle, decoded, &instruction);
        error = vector_push(&instructions->list, instruction);
    }
    if (decoded)
        cs_free(decoded, 1);
    cs_close(&handle);
    return error ?: next - code;
}
