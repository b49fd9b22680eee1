#pragma once

#include <stddef.h>

#include "model/instruction.h"

/*
 * Appends the instructions in `code`, for an ELF machine such as EM_X86_64. It stops before one
 * that it can't decode. Returns the bytes used; -ENOTSUP for another machine; or -ENOMEM.
 */
long disassemble(int machine, const unsigned char *code, size_t size, uint64_t address,
                 struct instructions *instructions);
