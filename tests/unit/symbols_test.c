#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "simulated_host.h"
#include "symbols/address_space.h"
#include "symbols/demangle.h"
#include "symbols/frame_namer.h"
#include "symbols/function_lookup.h"
#include "symbols/kernel_symbols.h"
#include "symbols/plt.h"
#include "symbols/symbol_table.h"
#include "symbols/unwind_rule.h"
#include "symbols/vdso.h"
#include "unit.h"

#define SPAN 256

/* Empty functions under the names that a C++ compiler gives. */
#define FUNCTION(name)                                                                             \
    __asm__(".pushsection .text\n.type " name ", %function\n" name ": ret\n.size " name            \
            ", . - " name "\n.popsection");
FUNCTION("_ZN6market4Book3addEi")
FUNCTION("_ZN6market4Book3addEd")
FUNCTION("_ZN6market4Book3addEd.constprop.0")
FUNCTION("_ZN6market4Book3addEd.cold")
FUNCTION("_ZN6market8NoteBook3addEi")
FUNCTION("_ZZN6market4Book3addEiENKUlvE_clEv")
FUNCTION("_ZN6market3topIiEET_v")

#if defined(__x86_64__)
__asm__(".pushsection .text\n"
        ".Lbody: .cfi_startproc\n nop\n nop\n ret\n .cfi_endproc\n"
        ".type jump_stub, @function\njump_stub: .byte 0xe9\n .long .Lbody - . - 4\n"
        ".size jump_stub, 5\n.popsection");
#endif

START_TEST(the_body_behind_a_jump_gets_its_name)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    struct symbol_table table = {0};
    struct elf_image image;
    uint64_t size = 0;

    ck_assert_int_eq(elf_image_open(&image, fd, "unit", AT_FDCWD), 0);
    ck_assert_int_eq(vdso_add_bodies(&image, &table), 0);
    vector_for_each (symbol, &table.list)
        if (strcmp(symbol_table_name(&table, symbol), "jump_stub") == 0)
            size = symbol->size;
    ck_assert_uint_eq(size, image.machine == EM_X86_64 ? 3 : 0);
    symbol_table_free(&table);
    elf_image_close(&image);
    close(fd);
}

START_TEST(a_symbol_holds_only_its_own_bytes)
{
    uint64_t state = 1;

    for (int round = 0; round < 100; round++) {
        struct symbol_table table = {0};
        uint64_t innermost[2 * SPAN] = {0};

        for (int i = 0; i < 12; i++) {
            struct symbol symbol = {.start = random_between(&state, 1, SPAN),
                                    .size = random_between(&state, 0, 40)};

            symbol_table_add(&table, "f", symbol);
            for (uint64_t at = symbol.start; at < symbol.start + symbol.size; at++)
                innermost[at] = MAX(innermost[at], symbol.start);
        }
        symbol_table_sort(&table);
        symbol_table_seal(&table);
        for (uint64_t at = 0; at < ARRAY_SIZE(innermost); at++) {
            const struct symbol *found = symbol_table_find(&table, at);

            if ((found ? found->start : 0) != innermost[at])
                ck_abort_msg("round %d, address %d", round, (int)at);
        }
        symbol_table_free(&table);
    }
}

START_TEST(the_familiar_alias_wins)
{
    static const char *const aliases[] = {"__libc_free", "cfree@GLIBC_2.2.5", "free@@GLIBC_2.2.5"};
    struct symbol_table table = {0};

    for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
        symbol_table_add(&table, aliases[i], (struct symbol){.start = 16, .size = 8});
    symbol_table_sort(&table);
    symbol_table_seal(&table);
    ck_assert_str_eq(symbol_table_name(&table, symbol_table_find(&table, 20)), "free");
    symbol_table_free(&table);
}

START_TEST(only_mangled_names_are_demangled)
{
    static const char *const cases[][2] = {
        {"f", "f"}, {"_Znwm@plt", "operator new(unsigned long)@plt"}, {"_Zjunk", "_Zjunk"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char *name = demangle(cases[i][0]);

        ck_assert_str_eq(name, cases[i][1]);
        free(name);
    }
}

START_TEST(a_mapping_replaces_what_it_overlaps)
{
    struct address_space space = {0};
    uint64_t offsets[2 * SPAN] = {0};
    uint64_t state = 2;

    for (uint64_t round = 1; round < 300; round++) {
        struct area area = {.start = random_between(&state, 0, SPAN), .offset = round << 16};

        area.end = area.start + random_between(&state, 0, 60);
        address_space_map(&space, &area);
        for (uint64_t at = area.start; at < area.end; at++)
            offsets[at] = area.offset + at - area.start;
        for (uint64_t at = 0; at < ARRAY_SIZE(offsets); at++) {
            const struct area *found = address_space_find(&space, at);

            if ((found ? found->offset + at - found->start : 0) != offsets[at])
                ck_abort_msg("round %d, address %d", (int)round, (int)at);
        }
    }
    vector_free(&space.areas);
}

static struct kernel_symbols *kernel_with(const char *lines)
{
    char path[256];

    snprintf(path, sizeof(path), "%s/kallsyms", simulated_host_start());
    simulated_file(lines, "/kallsyms");
    return kernel_symbols_read(path);
}

START_TEST(kernel_functions_end)
{
    struct kernel_symbols *kernel = kernel_with("ffffffff81000000 T _stext\n"
                                                "ffffffff81000000 T startup\n"
                                                "ffffffff81000100 t last\n"
                                                "ffffffff81000200 T _etext\n"
                                                "ffffffff82000000 D jiffies\n"
                                                "ffffffffc0000000 t rxe_poll\t[rdma_rxe]\n"
                                                "ffffffffc0100000 t other\t[dummy]");
    struct code_name name = kernel_symbols_name(kernel, 0xffffffffc0000010);

    ck_assert_str_eq(name.symbol, "rxe_poll");
    ck_assert_str_eq(name.object, "[rdma_rxe]");
    ck_assert_uint_eq(name.offset, 0x10);
    ck_assert_str_eq(kernel_symbols_name(kernel, 0xffffffff81000001).symbol, "startup");
    ck_assert_str_eq(kernel_symbols_name(kernel, 0xffffffff810001ff).symbol, "last");
    ck_assert_ptr_null(kernel_symbols_name(kernel, 0xffffffff81000200).symbol);
    ck_assert_ptr_null(kernel_symbols_name(kernel, 0xffffffff82000000).symbol);
    ck_assert_ptr_null(kernel_symbols_name(kernel, 0xffffffffc0080000).symbol);
    kernel_symbols_free(kernel);
}

START_TEST(hidden_kernel_addresses_name_nothing)
{
    struct kernel_symbols *kernel = kernel_with("0000000000000000 T a\n0000000000000000 T b");

    ck_assert(kernel_symbols_hidden(kernel));
    ck_assert_ptr_null(kernel_symbols_name(kernel, 0xffffffff81000000).symbol);
    kernel_symbols_free(kernel);
}

START_TEST(own_frames_are_named)
{
    struct frame_namer *namer = frame_namer_new();
    uint32_t pid = (uint32_t)getpid();

    ck_assert_str_eq(frame_namer_name(namer, pid, (uintptr_t)kernel_with + 1), "kernel_with");
    ck_assert_ptr_null(frame_namer_name(namer, pid, (uintptr_t)&pid));
    frame_namer_free(namer);
}

START_TEST(processes_that_have_gone_take_no_more_and_more_memory)
{
    struct frame_namer *namer = frame_namer_new();
    size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;

    for (uint32_t pid = INT32_MAX; pid > INT32_MAX - 20000; pid--)
        ck_assert_ptr_null(frame_namer_name(namer, pid, 1));
    ck_assert_uint_lt(mallinfo2().uordblks + mallinfo2().hblkhd, before + (512 << 10));
    ck_assert_str_eq(frame_namer_name(namer, (uint32_t)getpid(), (uintptr_t)kernel_with + 1),
                     "kernel_with");
    frame_namer_free(namer);
}

START_TEST(a_stack_goes_on_from_a_plt_stub)
{
#if defined(__x86_64__)
    struct symbolizer *symbolizer = symbolizer_new(false);
    struct place place;

    ck_assert(symbolizer_locate(symbolizer, (uint32_t)getpid(), (uintptr_t)kernel_with, &place));
    const struct elf_image *image = object_image(place.object);

    ck_assert(elf_image_offset_of(image, plt_stub_of(image, "getpid"), &place.offset));
    struct unwind_value caller_stack = unwind_rule_at(place).caller_stack;

    ck_assert_int_eq(caller_stack.base, BASE_STACK);
    ck_assert_int_eq(caller_stack.offset, 8);
    symbolizer_free(symbolizer);
#endif
}

static int sites_of(const char *path, const char *name)
{
    struct addresses found = {0};
    struct code_file file;
    int result = code_file_open(&file, path) ?: function_lookup(&file, name, &found);

    result = result ?: (int)found.count;
    vector_free(&found);
    code_file_close(&file);
    return result;
}

START_TEST(functions_are_found_by_any_form_of_their_name)
{
    static const struct {
        const char *name;
        int sites;
    } cases[] = {
        {"function_lookup", 1},
        {"_ZN6market4Book3addEi", 1},
        {"market::Book::add(int)", 1},
        {"market::Book::add(double)", 2},
        {"market::Book::add", 3},
        {"Book::add", 3},
        {"market::top", 1},
        {"market::Book", -ESRCH},
        {"function_look", -ESRCH},
        {"", -ESRCH},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(sites_of("/proc/self/exe", cases[i].name) == cases[i].sites, "%s",
                      cases[i].name);
}

START_TEST(files_that_are_not_elf_are_refused_at_once)
{
    const char *root = simulated_host_start();
    char path[256];

    snprintf(path, sizeof(path), "%s/file", root);
    ck_assert_int_eq(sites_of(path, "main"), -ENOENT);
    mkfifo(path, 0600);
    ck_assert_int_eq(sites_of(path, "main"), -ENOEXEC);
    unlink(path);
    simulated_file("\177ELF, but no more", "/file");
    ck_assert_int_eq(sites_of(path, "main"), -ENOEXEC);
}

UNIT_SUITE(symbols, the_body_behind_a_jump_gets_its_name, a_symbol_holds_only_its_own_bytes,
           the_familiar_alias_wins, only_mangled_names_are_demangled,
           a_mapping_replaces_what_it_overlaps, kernel_functions_end,
           hidden_kernel_addresses_name_nothing, own_frames_are_named,
           a_stack_goes_on_from_a_plt_stub, processes_that_have_gone_take_no_more_and_more_memory,
           functions_are_found_by_any_form_of_their_name,
           files_that_are_not_elf_are_refused_at_once)
