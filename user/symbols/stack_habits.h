/* A return probe swaps a return address on the stack, which kills code that reads its own stack. */
#pragma once

#include <stdbool.h>

enum stack_habit {
    STACK_PLAIN,
    STACK_UNWINDS, /* C++ and Rust: only while an exception or a panic leaves the function */
    STACK_MOVES,   /* Go */
};

/* Judges an ELF file by its sections and symbols. */
enum stack_habit stack_habit_of_file(const char *path);
/* Whether a function returns twice, switches stacks, or has no return address. */
bool stack_habit_is_irregular(const char *function);
