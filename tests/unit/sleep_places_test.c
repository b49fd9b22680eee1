/* A kernel stack in plain words. */
#include "sources/spans/sleep_places.h"

#include "base/macros.h"
#include "unit.h"

START_TEST(a_sleep_is_named_by_what_it_waited_for)
{
    static const struct {
        const char *functions[4];
        struct sleep_place place;
    } cases[] = {
        {{"__schedule", "schedule", "jbd2_log_wait_commit", "ext4_sync_file"},
         {"journal commit", PLACE_WAIT}},
        {{"schedule", "schedule_timeout", "__mem_cgroup_handle_over_high", "asm_exc_page_fault"},
         {"memory.high", PLACE_MEMORY_HIGH}},
        {{"io_schedule", "folio_wait_bit_common", "filemap_fault", "handle_mm_fault"},
         {"file read", PLACE_FAULT}},
        {{"schedule", "rwsem_down_write_slowpath", "down_write_killable", "vm_mmap_pgoff"},
         {"mmap_lock", PLACE_WAIT}},
        {{"schedule", "__mutex_lock", "rtnetlink_rcv_msg", "netlink_unicast"},
         {"a kernel lock in rtnetlink_rcv_msg", PLACE_WAIT}},
        {{"schedule", "wait_for_completion", "mlx5_cmd_exec", "ib_uverbs_ioctl"},
         {"mlx5_cmd_exec", PLACE_WAIT}},
    };
    struct names *names = names_new(NAMES_DEFAULT_LIMIT);

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct sleep_place place = sleep_place_of(cases[i].functions, 4, names);

        ck_assert_str_eq(place.words, cases[i].place.words);
        ck_assert_int_eq(place.type, cases[i].place.type);
    }
    ck_assert_ptr_null(sleep_place_of(cases[0].functions, 2, names).words);
    names_free(names);
}

UNIT_SUITE(sleep_places, a_sleep_is_named_by_what_it_waited_for)
