/* Disassembly, basic blocks, and the verdicts on constructed counts. */
#include <elf.h>
#include <string.h>

#include "base/macros.h"
#include "base/random.h"
#include "explain/profile/uneven.h"
#include "symbols/disassembly.h"
#include "unit.h"

#define LOADS 3
#define FENCE_INDEX 15
#define ACCESSES 27
#define LOOP_LENGTH 29
#define ROLES                                                                                      \
    (INSTRUCTION_LOAD | INSTRUCTION_STORE | INSTRUCTION_SLOW | INSTRUCTION_STARTS_BLOCK |          \
     INSTRUCTION_IN_SPIN)

static struct instruction loop[LOOP_LENGTH];
static struct unevenness found;

static void check_roles(int machine, const void *code, size_t size, const uint32_t *roles,
                        size_t count)
{
    struct instructions function = {0};

    ck_assert_int_eq(disassemble(machine, code, size, 0x1000, &function), size);
    blocks_mark(&function);
    ck_assert_uint_eq(function.list.count, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg((function.list.items[i].flags & ROLES) == roles[i], "%s",
                      function.list.items[i].text);
    vector_free(&function.list);
}

/* Both functions store, wait for a flag in a spin loop, and pass a fence. */
START_TEST(both_architectures_decode)
{
    static const unsigned char x86[] = {0x0f, 0x29, 0x06, 0xf3, 0x90, 0x83, 0x3f,
                                        0x00, 0x74, 0xf9, 0x0f, 0xae, 0xf0};
    static const uint32_t arm64[] = {0xf9000022, 0xd503203f, 0xb9400001, 0x34ffffc1, 0xd5033fbf};
    static const uint32_t roles[] = {
        INSTRUCTION_STARTS_BLOCK | INSTRUCTION_STORE,
        INSTRUCTION_STARTS_BLOCK | INSTRUCTION_SLOW | INSTRUCTION_IN_SPIN,
        INSTRUCTION_LOAD | INSTRUCTION_IN_SPIN,
        INSTRUCTION_IN_SPIN,
        INSTRUCTION_STARTS_BLOCK | INSTRUCTION_SLOW,
    };

    check_roles(EM_X86_64, x86, sizeof(x86), roles, ARRAY_SIZE(roles));
    check_roles(EM_AARCH64, arm64, sizeof(arm64), roles, ARRAY_SIZE(roles));
}

/* 3 loads, 12 stores, a fence, 12 stores and a jump back, each access with `count` samples. */
static void fill_loop(uint64_t count)
{
    for (size_t i = 0; i < LOOP_LENGTH; i++)
        loop[i] = (struct instruction){.address = 0x1000 + i,
                                       .count = count,
                                       .flags = i < LOADS ? INSTRUCTION_LOAD : INSTRUCTION_STORE,
                                       .text = "mov"};
    loop[FENCE_INDEX] = (struct instruction){.flags = INSTRUCTION_SLOW, .text = "mfence"};
    loop[LOOP_LENGTH - 1] = (struct instruction){.flags = INSTRUCTION_JUMP, .target = 0x1000};
}

static struct instruction *access_number(uint64_t number)
{
    return &loop[number + (number >= FENCE_INDEX)];
}

static const char *verdict(struct profile_event event)
{
    return uneven_judge(&event, (struct block){loop, LOOP_LENGTH}, &found) ? found.reason : "even";
}

static struct profile_event accesses(uint64_t precise, uint64_t fixed_period)
{
    return (struct profile_event){.nature = NATURE_ACCESSES,
                                  .precise = precise,
                                  .period = fixed_period,
                                  .flags = fixed_period ? PROFILE_FIXED_PERIOD : 0};
}

START_TEST(chance_is_never_blamed)
{
    uint64_t state = 3;

    for (int round = 0; round < 2000; round++) {
        fill_loop(0);
        for (uint64_t samples = random_between(&state, 1, 1000); samples; samples--)
            access_number(random_next(&state) % ACCESSES)->count++;
        if (strcmp(verdict(accesses(2, 15913)), "even") != 0)
            ck_abort_msg("round %d: %s", round, found.explanation);
    }
}

START_TEST(a_common_factor_is_aliasing)
{
    fill_loop(0);
    for (uint64_t sample = 0; sample < 3000; sample++)
        access_number(sample * 15912 % ACCESSES)->count++;
    ck_assert_str_eq(verdict(accesses(2, 15912)), "aliasing");
    ck_assert(strstr(found.explanation, "factor 9") && found.instructions == ACCESSES);
}

/* 15,913 is prime, so it can't be the period's fault. */
START_TEST(a_peak_after_a_fence_is_its_shadow_or_else_skid)
{
    fill_loop(20);
    loop[FENCE_INDEX + 1].count = 900;
    ck_assert_str_eq(verdict(accesses(2, 15913)), "shadow");
    ck_assert_ptr_nonnull(strstr(found.explanation, "'mfence'"));
    ck_assert_str_eq(verdict(accesses(0, 15913)), "skid");
    ck_assert_str_eq(verdict((struct profile_event){.nature = NATURE_CYCLES}), "skid");
    ck_assert_str_eq(verdict((struct profile_event){.nature = NATURE_OTHER}), "even");
}

START_TEST(time_may_differ_between_instructions)
{
    fill_loop(20);
    loop[8].count = 900;
    ck_assert_str_eq(verdict((struct profile_event){.nature = NATURE_CLOCK}), "even");
}

START_TEST(faults_are_aliased_only_if_the_control_differs)
{
    const struct profile_event faults = {
        .nature = NATURE_SOFTWARE, .period = 4, .flags = PROFILE_FIXED_PERIOD};

    fill_loop(0);
    loop[4].count = 900, loop[4].control_count = 880;
    loop[5].count = 100, loop[5].control_count = 115;
    ck_assert_str_eq(verdict(faults), "even");
    loop[4].control_count = loop[5].control_count = 500;
    ck_assert_str_eq(verdict(faults), "aliasing");
}

UNIT_SUITE(uneven, both_architectures_decode, chance_is_never_blamed, a_common_factor_is_aliasing,
           a_peak_after_a_fence_is_its_shadow_or_else_skid, time_may_differ_between_instructions,
           faults_are_aliased_only_if_the_control_differs)
