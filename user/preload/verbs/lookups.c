/*
 * dlsym and dlvsym. A lookup in a library's handle passes over what is preloaded, so they are
 * replaced too. The C library answers by who called it. So every lookup of another name has to be
 * a jump and no call, and only assembly guarantees that.
 */
#include <dlfcn.h>

#include "preload/verbs/exports.h"
#include "preload/verbs/region.h"
#include "preload/verbs/symbols.h"

/* The function `name` jumps to what `chooser` returns for the same arguments. */
#if defined(__x86_64__)
#define JUMP_BY(chooser)                                                                           \
    "endbr64; push %rdi; .cfi_adjust_cfa_offset 8; push %rsi; .cfi_adjust_cfa_offset 8\n"          \
    "push %rdx; .cfi_adjust_cfa_offset 8; call " #chooser "\n"                                     \
    "pop %rdx; .cfi_adjust_cfa_offset -8; pop %rsi; .cfi_adjust_cfa_offset -8\n"                   \
    "pop %rdi; .cfi_adjust_cfa_offset -8; jmp *%rax\n"
#elif defined(__aarch64__)
#define JUMP_BY(chooser)                                                                           \
    "hint 34; stp x0, x1, [sp, -32]!; .cfi_adjust_cfa_offset 32\n" /* bti c */                     \
    "stp x2, x30, [sp, 16]; .cfi_rel_offset x30, 24; bl " #chooser "; mov x16, x0\n"               \
    "ldp x2, x30, [sp, 16]; .cfi_restore x30; ldp x0, x1, [sp], 32\n"                              \
    ".cfi_adjust_cfa_offset -32; br x16\n"
#endif
#define DEFINE_JUMP(name, chooser)                                                                 \
    __asm__(".pushsection .text; .balign 16; .globl " #name "; .type " #name ", %function\n" #name \
            ": .cfi_startproc\n" JUMP_BY(chooser) ".cfi_endproc; .size " #name ", . - " #name      \
                                                  "; .popsection")

static __typeof__(dlsym) *real_dlsym;
static __typeof__(dlvsym) *real_dlvsym;

/* Only what our function would call is replaced: no older version, and no other library's. */
static void *substitute(void *found, const char *name)
{
    return found && found == symbol_next(name) ? export_named(name) : found;
}

/* A program that asks whether a library is there must not find us in its place. */
static bool is_only_ours(const void *found, const char *name)
{
    return found == export_named(name) && !symbol_next(name);
}

/* A lookup from this library on fails, and dlerror() then says so. */
static void *look_up(void *handle, const char *name)
{
    void *found = real_dlsym(handle, name);

    return substitute(is_only_ours(found, name) ? real_dlsym(RTLD_NEXT, name) : found, name);
}

static void *look_up_version(void *handle, const char *name, const char *version)
{
    void *found = real_dlvsym(handle, name, version);

    return substitute(is_only_ours(found, name) ? real_dlvsym(RTLD_NEXT, name, version) : found,
                      name);
}

static bool is_ours(const void *handle, const char *name)
{
    return handle != RTLD_NEXT && export_named(name);
}

__attribute__((used)) void *choose_dlsym(void *handle, const char *name)
{
    if (!LOAD(real_dlsym))
        STORE(real_dlsym, symbol_next("dlsym"));
    return is_ours(handle, name) ? look_up : real_dlsym;
}

__attribute__((used)) void *choose_dlvsym(void *handle, const char *name)
{
    if (!LOAD(real_dlvsym))
        STORE(real_dlvsym, symbol_next("dlvsym"));
    return is_ours(handle, name) ? look_up_version : real_dlvsym;
}

DEFINE_JUMP(dlsym, choose_dlsym);
DEFINE_JUMP(dlvsym, choose_dlvsym);
