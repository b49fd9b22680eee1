#include "unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "symbols/frame_namer.h"
#include "symbols/perf_map.h"
#include "symbols/usdt_notes.h"

START_TEST(usdt_arguments_are_located_on_both_architectures)
{
    static const char arguments[] = "8@%rdi -4@-20(%rbp) 1@%r8b 4@$-7 8@[sp, 16] -2@x19 8@[x3] "
                                    "8@16(%rax,%rdx,8) 8@table(%rip) 3@%rax";
    static const struct usdt_argument wanted[] = {
        {USDT_REGISTER, 8, 112, 0}, {USDT_MEMORY, -4, 32, -20}, {USDT_REGISTER, 1, 72, 0},
        {USDT_CONSTANT, 4, 0, -7},  {USDT_MEMORY, 8, 248, 16},  {USDT_REGISTER, -2, 152, 0},
        {USDT_MEMORY, 8, 24, 0},
    };
    struct usdt_argument found;

    for (unsigned i = 0; i < ARRAY_SIZE(wanted); i++) {
        ck_assert_int_eq(usdt_argument_parse(arguments, i, &found), 0);
        ck_assert_msg(found.place == wanted[i].place && found.size == wanted[i].size &&
                          found.register_offset == wanted[i].register_offset &&
                          found.offset == wanted[i].offset,
                      "arg%u", i);
    }
    for (unsigned i = ARRAY_SIZE(wanted); i < 10; i++)
        ck_assert_int_eq(usdt_argument_parse(arguments, i, &found), -ENOTSUP);
    ck_assert_int_eq(usdt_argument_parse(arguments, 10, &found), -ERANGE);
}

static const char *name_at(struct perf_map *map, uint64_t address)
{
    const struct perf_map_entry *entry = perf_map_find(map, address);

    return entry ? entry->name : "";
}

START_TEST(a_perf_map_may_grow_and_be_rewritten)
{
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_of_file(dup(fd));

    dprintf(fd, "1000 100 old\nnot a line\n0x1010 0x10 new one\r\n2000 10 ha");
    ck_assert_str_eq(name_at(map, 0x1000), "old");
    ck_assert_str_eq(name_at(map, 0x101f), "new one");
    ck_assert_str_eq(name_at(map, 0x1100), "");
    dprintf(fd, "lf\n1008 20 newest\n");
    for (int i = 0; i < 1000; i++)
        dprintf(fd, "%x 8 f%d\n", 0x9000 - 16 * i, i);
    ck_assert_str_eq(name_at(map, 0x2000), "half");
    ck_assert_str_eq(name_at(map, 0x101f), "newest");
    ck_assert_str_eq(name_at(map, 0x9000 - 16 * 500), "f500");
    ck_assert_str_eq(name_at(map, 0x9008), "");
    ck_assert(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    dprintf(fd, "2000 10 rewritten\n");
    ck_assert_str_eq(name_at(map, 0x2000), "rewritten");
    perf_map_free(map);
    close(fd);
}

START_TEST(a_frame_of_a_stack_is_named_from_a_perf_map_that_comes_late)
{
    uintptr_t code = (uintptr_t)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct frame_namer *namer = frame_namer_new();
    uint32_t pid = (uint32_t)getpid();
    char path[64];

    ck_assert_ptr_nonnull(strstr(frame_namer_name(namer, pid, code), "[anon]+0x"));
    snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
    unlink(path);
    FILE *map = fopen(path, "wx");
    fprintf(map, "%lx 10 Book.match\n", code);
    fclose(map);
    const char *name = frame_namer_name(namer, pid, code + 4);
    unlink(path);
    ck_assert_str_eq(name, "Book.match");
    frame_namer_free(namer);
}

UNIT_SUITE(probe_input, a_frame_of_a_stack_is_named_from_a_perf_map_that_comes_late,
           usdt_arguments_are_located_on_both_architectures, a_perf_map_may_grow_and_be_rewritten)
