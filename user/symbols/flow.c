#include "symbols/flow.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

struct flow_decoder {
    csh handle;
    cs_insn *decoded; /* NULL for arm64 */
    uint64_t page;    /* of the last adrp, and its register */
    uint32_t page_register;
};

struct flow_decoder *flow_decoder_new(int machine)
{
    struct flow_decoder *decoder = calloc(1, sizeof(*decoder));

    if (!decoder || machine == EM_AARCH64)
        return decoder;
    if (machine == EM_X86_64 && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->decoded = cs_malloc(decoder->handle);
    }
    if (decoder->decoded)
        return decoder;
    flow_decoder_free(decoder);
    return NULL;
}

void flow_decoder_free(struct flow_decoder *decoder)
{
    if (decoder && decoder->decoded)
        cs_free(decoder->decoded, 1);
    if (decoder && decoder->handle)
        cs_close(&decoder->handle);
    free(decoder);
}

static bool is_one_of(unsigned char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

static enum flow_kind x86_kind(const struct flow_decoder *decoder, bool is_direct)
{
    const cs_insn *decoded = decoder->decoded;

    switch (decoded->id) {
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_JMP:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
        return FLOW_BRANCH;
    case X86_INS_INT3:
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
        return FLOW_TRAP;
    default:
        return is_direct && cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP) ? FLOW_BRANCH
                                                                                 : FLOW_NEXT;
    }
}

/*
 * The kernel refuses a lock or segment prefix. It takes some VEX and EVEX instructions for jumps,
 * and so runs them wrongly.
 */
static void x86_judge(const cs_insn *decoded, struct flow *flow)
{
    const unsigned char *byte = decoded->bytes;
    const unsigned char *last = byte + decoded->size - 1;

    for (; byte < last && is_one_of(*byte, "\xf0\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3"); byte++)
        flow->is_refused |= is_one_of(*byte, "\xf0\x26\x2e\x36\x3e");
    flow->is_refused |= is_one_of(*byte, "\xc4\xc5\x62\xcd") || flow->kind == FLOW_TRAP ||
                        decoded->id == X86_INS_SYSCALL || decoded->id == X86_INS_XBEGIN;
    flow->is_emulated =
        flow->target || *byte == 0x90 ||
        (decoded->id == X86_INS_PUSH && decoded->detail->x86.operands[0].type == X86_OP_REG);
    flow->is_skippable = flow->kind == FLOW_NEXT && decoded->id != X86_INS_SYSCALL &&
                         (flow->is_refused || decoded->id == X86_INS_ENDBR64);
}

static bool x86_decode(struct flow_decoder *decoder, const unsigned char *code, size_t size,
                       struct flow *flow)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86 *detail = &decoded->detail->x86;
    uint64_t next = flow->address;

    /* Capstone 4 gives ud0, ud1 and EVEX with a rounding mode the wrong length. */
    if ((size > 1 && code[0] == 0x0f && is_one_of(code[1], "\xb9\xff")) ||
        (size > 2 && code[0] == 0x67 && code[1] == 0x0f && code[2] == 0xb9) ||
        (size > 5 && code[0] == 0x62 && code[3] & 0x10 && code[5] >= 0xc0) ||
        !cs_disasm_iter(decoder->handle, &code, &size, &next, decoder->decoded))
        return false;
    bool is_direct = detail->op_count == 1 && detail->operands[0].type == X86_OP_IMM;
    flow->size = (uint8_t)decoded->size;
    flow->kind = x86_kind(decoder, is_direct);
    flow->is_nop = decoded->id == X86_INS_NOP;
    flow->is_addition = decoded->id == X86_INS_ADD && detail->operands[0].type == X86_OP_REG &&
                        detail->operands[1].type == X86_OP_REG;
    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++) {
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            flow->relative = next + (uint64_t)operand->mem.disp;
        else if (operand->type == X86_OP_MEM && operand->mem.disp)
            flow->absolute = (uint64_t)operand->mem.disp;
        else if (operand->type == X86_OP_IMM && flow->kind == FLOW_NEXT)
            flow->absolute = (uint64_t)operand->imm;
        else if (operand->type == X86_OP_IMM && flow->kind != FLOW_RETURN)
            flow->target = (uint64_t)operand->imm;
    }
    x86_judge(decoded, flow);
    return true;
}

/* A signed field of an instruction. */
static uint64_t field(uint32_t word, int low, int bits)
{
    uint64_t sign = 1ULL << (bits - 1);

    return ((word >> low & (2 * sign - 1)) ^ sign) - sign;
}

static bool arm64_decode_branch(uint32_t word, struct flow *flow)
{
    flow->kind = FLOW_BRANCH;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        flow->kind = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        flow->target = flow->address + field(word, 0, 26) * 4;
    } else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
        flow->target = flow->address + field(word, 5, 19) * 4;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
        flow->target = flow->address + field(word, 5, 14) * 4;
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret */
        bool is_return = word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff;

        flow->kind = is_return ? FLOW_RETURN : word & 1 << 21 ? FLOW_CALL : FLOW_INDIRECT_JUMP;
        flow->is_refused = word & 1 << 11; /* with pointer authentication */
    } else {
        flow->kind = FLOW_NEXT;
    }
    return flow->kind != FLOW_NEXT;
}

/* By masks: capstone 4 knows neither pointer authentication nor the newer atomics. */
static void arm64_decode(struct flow_decoder *decoder, uint32_t word, struct flow *flow)
{
    uint64_t distance = field(word, 5, 19) * 4;

    flow->size = sizeof(word);
    flow->is_emulated = true;
    if (arm64_decode_branch(word, flow))
        return;
    if ((word & 0x3b000000) == 0x18000000) { /* ldr from a literal pool */
        flow->relative = flow->address + distance;
    } else if ((word & 0x9f000000) == 0x10000000) { /* adr */
        flow->relative = flow->address + distance + (word >> 29 & 3);
    } else if ((word & 0x9f000000) == 0x90000000) { /* adrp */
        decoder->page = (flow->address & ~0xfffULL) + ((distance + (word >> 29 & 3)) << 12);
        decoder->page_register = word & 31;
    } else {
        flow->is_emulated = false;
    }
    if (word >> 22 == 0x244 && (word >> 5 & 31) == decoder->page_register && decoder->page)
        flow->relative = decoder->page + (word >> 10 & 0xfff); /* the add after an adrp */
    if (word >> 16 == 0 || (word & 0xffe00000) == 0xd4200000)  /* udf, brk */
        flow->kind = FLOW_TRAP;
    flow->is_nop = word == 0xd503201f;
    flow->is_addition = word >> 24 == 0x8b;
    /* System instructions, hints among them, and exclusive loads and stores. */
    flow->is_refused = flow->kind == FLOW_TRAP || (word >> 25 == 0x6a && !flow->is_nop) ||
                       (word & 0x3f000000) == 0x08000000;
    /* bti, mrs, and barriers. Not paciasp, which changes the return address. */
    flow->is_skippable = (word & 0xffffff3f) == 0xd503241f || word >> 20 == 0xd53 ||
                         (word & 0xfffff01f) == 0xd503301f;
    if ((word & 0xffffff1f) == 0xd503231f) /* paciasp, autiasp */
        flow->is_refused = false;
}

bool flow_decode(struct flow_decoder *decoder, const unsigned char *code, size_t size,
                 uint64_t address, struct flow *flow)
{
    uint32_t word = 0;

    *flow = (struct flow){.address = address};
    if (decoder->decoded)
        return x86_decode(decoder, code, size, flow);
    if (size < sizeof(word) || address % sizeof(word))
        return false;
    memcpy(&word, code, sizeof(word));
    arm64_decode(decoder, word, flow);
    return true;
}
