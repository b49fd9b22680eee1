#include "explain/profile/uneven.h"

#include <math.h>
#include <stdio.h>

#include "base/format.h"

/* In standard deviations: one even block in a few million passes it by chance. */
#define SIGNIFICANCE 5.0
#define MIN_EXPECTED_COUNT 5
/* Time is uneven by nature, so only a block with this part of the whole profile is worth a word. */
#define HOT_BLOCK_DIVISOR 20
/* A precise sample in a shadow goes to one of the first few instructions after the slow one. */
#define SHADOW_LENGTH 4
/* An instruction can finish in the same cycle as the slow one before it. */
#define RETIRED_TOGETHER 2

struct survey {
    const struct profile_event *event;
    struct block block;
    const struct instruction *peak;
    uint64_t control_samples;
    struct unevenness *found;
};

static bool traps_each_time(const struct profile_event *event)
{
    return event->nature == NATURE_SOFTWARE || event->nature == NATURE_WATCHPOINT;
}

static bool can_cause(const struct profile_event *event, const struct instruction *instruction)
{
    if (traps_each_time(event))
        return instruction->count || instruction->control_count;
    if (event->nature == NATURE_LOADS)
        return instruction->flags & INSTRUCTION_LOAD;
    if (event->nature == NATURE_STORES)
        return instruction->flags & INSTRUCTION_STORE;
    if (event->nature == NATURE_ACCESSES)
        return instruction->flags & (INSTRUCTION_LOAD | INSTRUCTION_STORE);
    return true;
}

static void take_counts(struct survey *survey)
{
    struct unevenness *found = survey->found;

    *found = (struct unevenness){.fewest = UINT64_MAX};
    for (size_t i = 0; i < survey->block.length; i++) {
        const struct instruction *instruction = &survey->block.first[i];

        if (!survey->peak || instruction->count > survey->peak->count)
            survey->peak = instruction;
        found->samples += instruction->count;
        found->most = MAX(found->most, instruction->count);
        survey->control_samples += instruction->control_count;
        if (can_cause(survey->event, instruction)) {
            found->instructions++;
            found->fewest = MIN(found->fewest, instruction->count);
        }
    }
}

/* Pearson's statistic: against the control samples where there are some, else against evenness. */
static double chi_square(const struct survey *survey)
{
    double samples = (double)survey->found->samples;
    double controls = (double)survey->control_samples;
    double even = samples / (double)survey->found->instructions;
    double sum = 0;

    for (size_t i = 0; i < survey->block.length; i++) {
        const struct instruction *instruction = &survey->block.first[i];
        double count = (double)instruction->count;
        double control = (double)instruction->control_count;

        if (!can_cause(survey->event, instruction))
            continue;
        if (controls > 0)
            sum += pow(count * controls - control * samples, 2) /
                   (samples * controls * (count + control));
        else
            sum += pow(count - even, 2) / even;
    }
    return sum;
}

/* By the cube-root approximation of Wilson and Hilferty. */
static bool is_beyond_chance(const struct survey *survey)
{
    const struct unevenness *found = survey->found;

    if (found->instructions < 2 || found->samples < MIN_EXPECTED_COUNT * found->instructions ||
        found->most < 2 * found->fewest)
        return false;
    double freedom = (double)found->instructions - 1;
    double variance = 2 / (9 * freedom);
    return (cbrt(chi_square(survey) / freedom) - 1 + variance) / sqrt(variance) > SIGNIFICANCE;
}

static const struct instruction *before_peak(const struct survey *survey, uint32_t flags,
                                             size_t reach)
{
    struct block block = survey->block;
    size_t peak = (size_t)(survey->peak - block.first);

    for (size_t back = 1; back <= reach && back < block.length; back++) {
        const struct instruction *earlier =
            &block.first[(peak + block.length - back) % block.length];

        if ((back <= peak || block_is_loop(block)) && earlier->flags & flags)
            return earlier;
    }
    return NULL;
}

#define CONCLUDE(found, verdict, ...)                                                              \
    ((found)->reason = (verdict),                                                                  \
     snprintf((found)->explanation, sizeof((found)->explanation), __VA_ARGS__) > 0)

static bool judge_time(const struct survey *survey)
{
    struct unevenness *found = survey->found;
    const struct instruction *slow = before_peak(survey, INSTRUCTION_SLOW, RETIRED_TOGETHER);

    if (!slow && !survey->event->precise && 3 * found->most > 2 * found->samples)
        slow = before_peak(survey, INSTRUCTION_LOAD, 1);
    if (!slow || slow->flags & INSTRUCTION_IN_SPIN || slow->count * 2 > found->most ||
        found->samples < survey->event->hits.count / HOT_BLOCK_DIVISOR)
        return false;
    return CONCLUDE(found, survey->event->precise ? "shadow" : "skid",
                    "a sample waits for the running instruction to finish, so most of the time "
                    "shown at '%s' belongs to the '%s' before it",
                    survey->peak->text, slow->text);
}

static uint64_t common_factor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

static bool judge_counted_event(const struct survey *survey)
{
    const struct profile_event *event = survey->event;
    struct unevenness *found = survey->found;
    const struct instruction *slow = before_peak(survey, INSTRUCTION_SLOW, SHADOW_LENGTH);
    uint64_t factor = common_factor(event->period, found->instructions);

    if (event->flags & PROFILE_FIXED_PERIOD && factor > 1 && block_is_loop(survey->block))
        return CONCLUDE(found, "aliasing",
                        "the period of %s and the loop's %s events share the factor %s, so the "
                        "same few instructions come up again and again; leave out --fixed-period",
                        format_count(event->period).text, format_count(found->instructions).text,
                        format_count(factor).text);
    if (!event->precise)
        return CONCLUDE(found, "skid",
                        "the interrupt arrives some instructions after the event, and most often "
                        "at '%s'; trust the block's total, or sample precisely (:pp)",
                        survey->peak->text);
    return CONCLUDE(found, "shadow",
                    "the counter is blind for a few cycles after it overflows, so of the "
                    "instructions that finish in a burst after %s%s%s, '%s' takes the others' "
                    "samples; trust the block's total",
                    slow ? "'" : "", slow ? slow->text : "a stall", slow ? "'" : "",
                    survey->peak->text);
}

bool uneven_judge(const struct profile_event *event, struct block block, struct unevenness *found)
{
    struct survey survey = {.event = event, .block = block, .found = found};

    take_counts(&survey);
    /* Misses, mispredictions and faults really do differ from one instruction to the next. */
    if (event->nature == NATURE_OTHER || (traps_each_time(event) && !survey.control_samples) ||
        !is_beyond_chance(&survey))
        return false;
    if (traps_each_time(event))
        return CONCLUDE(found, "aliasing",
                        "the period of %s has locked onto the loop: samples picked by chance from "
                        "the same events are spread differently; leave out --fixed-period",
                        format_count(event->period).text);
    if (event->nature == NATURE_CLOCK || event->nature == NATURE_CYCLES)
        return judge_time(&survey);
    return judge_counted_event(&survey);
}
