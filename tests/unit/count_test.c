#include <errno.h>
#include <string.h>

#include "base/random.h"
#include "host/interrupt_table.h"
#include "output/count_formats.h"
#include "unit.h"

/* Ten billion instructions, as measured in 2010. The PMU's 6 interrupts were the 6 NMIs. */
START_TEST(the_correction_explains_a_known_overcount)
{
    static const struct tally_entry entries[] = {
        {"local_timer", 423, 423, 0, TALLY_TIMER},
        {"eth0", 49, 49, 0, TALLY_IRQ},
        {"ahci", 15, 15, 0, TALLY_IRQ},
        {"usb", 13, 13, 0, TALLY_IRQ},
        {"nmi", 6, 6, 0, TALLY_NMI},
        {"reschedule", 99, 0, 0, TALLY_IPI}, /* in kernel mode, where they add nothing */
        {"page_fault", 1, 1, 0, TALLY_FAULT},
        {TALLY_INSTRUCTIONS, 10000000506, 0, 0, TALLY_METER},
    };
    const struct overcount one_each = {OVERCOUNT_ONE, OVERCOUNT_ONE};
    struct tally tally = {0};

    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        ck_assert_int_eq(tally_add(&tally, &entries[i]), 0);
    struct overcount_trial trial = overcount_trial_of(&tally);
    ck_assert_int_eq(overcount_corrected(&one_each, &trial), 10000000000 - 1);
    trial.interrupts += 6; /* the sum of all rows of /proc/interrupts */
    ck_assert_int_eq(overcount_corrected(&one_each, &trial), 10000000000 - 7);
    tally_free(&tally);
}

static struct overcount_trial trial_under(struct overcount overcount, int64_t interrupts,
                                          int64_t faults)
{
    int64_t extra = overcount.per_interrupt * interrupts + overcount.per_fault * faults;

    return (struct overcount_trial){1000000, 1000000 + extra / OVERCOUNT_ONE, interrupts, faults};
}

START_TEST(calibration_recovers_any_overcount)
{
    uint64_t seed = 4;
    struct overcount solved;

    for (int round = 0; round < 200; round++) {
        struct overcount truth = {(int64_t)random_between(&seed, 0, 5000) - 1000,
                                  (int64_t)random_between(&seed, 0, 5000)};
        struct overcount_trial spinning =
            trial_under(truth, 5000, (int64_t)random_between(&seed, 0, 3));
        struct overcount_trial faulting =
            trial_under(truth, (int64_t)random_between(&seed, 0, 200), 4096);

        ck_assert_int_eq(overcount_solve(&spinning, &faulting, &solved), 0);
        ck_assert_int_eq(solved.per_interrupt, truth.per_interrupt);
        ck_assert_int_eq(solved.per_fault, truth.per_fault);
    }
    struct overcount_trial uninterrupted = {100, 100, 0, 0};
    ck_assert_int_eq(overcount_solve(&uninterrupted, &uninterrupted, &solved), -EDOM);
}

START_TEST(proc_interrupts_with_an_offline_cpu)
{
    char text[] = "      CPU0  CPU2\n"
                  " 11:     5  4294967295   IO-APIC  11-fasteoi   virtio0, virtio1\n"
                  "LOC:    70    80   Local timer interrupts\n"
                  "ERR:     9\n";
    FILE *in = fmemopen(text, strlen(text), "r");
    struct interrupt_table table = {0};
    uint32_t count = 0;

    ck_assert_int_eq(interrupt_table_parse(in, &table), 0);
    const struct interrupt_row *line = interrupt_table_find(&table, "11");
    ck_assert_str_eq(line->description, "IO-APIC 11-fasteoi virtio0, virtio1");
    ck_assert(interrupt_table_count(&table, line, 2, &count) && count == UINT32_MAX);
    ck_assert(!interrupt_table_count(&table, line, 1, &count));
    const struct interrupt_row *errors = interrupt_table_find(&table, "ERR");
    ck_assert(!errors->is_per_cpu);
    ck_assert(interrupt_table_count(&table, errors, INTERRUPT_HOST_WIDE, &count) && count == 9);
    ck_assert(interrupt_table_count(&table, NULL, 0, &count) && count == 0);
    interrupt_table_free(&table);
    fclose(in);
}

START_TEST(a_check_agrees_only_inside_its_bracket)
{
    for (uint64_t traced = 8; traced <= 13; traced++) {
        struct interrupt_check check = {.traced = traced, .low = 10, .high = 12};

        ck_assert_int_eq(interrupt_check_verdict(&check),
                         traced >= 10 && traced <= 12 ? CHECK_AGREES : CHECK_DIFFERS);
    }
}

static struct row random_row(uint64_t *seed)
{
    static const char *const tables[] = {
        "count.view",  "count.whole",   "count.interval", "count.task",  "count.calibration",
        "count.timer", "count.syscall", "count.meter",    "count.check", NULL};
    static const char *const texts[] = {NULL, "a", "\033[2J", TALLY_INSTRUCTIONS};
    struct row row = {.table = tables[random_next(seed) % ARRAY_SIZE(tables)]};

    for (int i = 0; i < ROW_TEXTS; i++)
        row.texts[i] = texts[random_next(seed) % ARRAY_SIZE(texts)];
    for (int i = 0; i < ROW_NUMBERS; i++)
        row.numbers[i] = random_next(seed) % 2 ? random_next(seed) : random_next(seed) % 3;
    return row;
}

START_TEST(damaged_rows_give_a_report_that_claims_nothing)
{
    uint64_t seed = 7;

    for (int round = 0; round < 100; round++) {
        struct report report = {0};
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);

        for (int i = 0; i < 20; i++)
            ck_assert_int_eq(vector_push(&report.rows, random_row(&seed)), 0);
        count_text_write(out, &report, &(struct text_options){0});
        ck_assert_int_eq(count_json_write(out, &report), 0);
        fflush(out);
        ck_assert_ptr_nonnull(strstr(text, "NOT EXACT: the recording ends early"));
        ck_assert_ptr_null(strchr(text, '\033'));
        ck_assert_int_eq(count_csv_write(out, &report), 0);
        fclose(out);
        free(text);
        report_free(&report);
    }
}

UNIT_SUITE(count, the_correction_explains_a_known_overcount, calibration_recovers_any_overcount,
           proc_interrupts_with_an_offline_cpu, a_check_agrees_only_inside_its_bracket,
           damaged_rows_give_a_report_that_claims_nothing)
