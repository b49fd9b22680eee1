#include "sources/probes/stack_check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "host/small_file.h"

/* A stack pointer further up is on another stack, as when a coroutine has yielded. */
#define SAME_STACK_BYTES (256 << 10)

static bool is_overwritten(uint32_t tid, uint64_t position, uint64_t return_address)
{
#if defined(__x86_64__)
    uint64_t word = 0;

    return process_vm_readv((pid_t)tid, &(struct iovec){&word, sizeof(word)}, 1,
                            &(struct iovec){(void *)position, sizeof(word)}, 1,
                            0) == sizeof(word) &&
           word != return_address;
#else
    /* On arm64, each function keeps its return address in a place of its own. */
    (void)tid, (void)position, (void)return_address;
    return false;
#endif
}

/* The file ends with the stack pointer and the instruction pointer, or reads "running". */
static bool sleeps_above(uint32_t tid, uint64_t position)
{
    char text[256];

    small_file_text(text, sizeof(text), "/proc/%u/syscall", tid);
    char *last = strrchr(text, ' ');
    const char *field = last ? memrchr(text, ' ', (size_t)(last - text)) : NULL;
    uint64_t stack_pointer = field ? strtoull(field, NULL, 16) : 0;
    return stack_pointer > position && stack_pointer - position < SAME_STACK_BYTES;
}

bool stack_check_is_gone(uint32_t tid, uint64_t position, uint64_t return_address)
{
    return is_overwritten(tid, position, return_address) || sleeps_above(tid, position);
}
