#include <stdio.h>
#include <string.h>

#include "output/json/report_json.h"
#include "output/text/report_text.h"
#include "scene.h"
#include "unit.h"

#define T SCENE_START
#define HOSTILE "a\033[2J\n\"\xff"

static struct scene scene;
static char output[1 << 18];

/* Forty ticks at each end, and thirty different tasks at the peer. */
static void play(void)
{
    scene_open(&scene,
               (struct series){.threshold_ns = 4 * US,
                               .median_ns = 2 * US,
                               .gap_floor_ns = 200,
                               .flags = SERIES_VERBS | SERIES_PEER_REPORTS},
               (struct analysis_options){0});
    scene_share_host(&scene, PARTICIPANT_PEER);
    scene_fact(&scene, PARTICIPANT_PEER, FACT_HOSTNAME, "node2.example");
    scene_fact(&scene, PARTICIPANT_LOCAL, FACT_HEADLINE, HOSTILE);
    for (int64_t i = 0; i < 110; i++) {
        unsigned participant = i < 40 ? PARTICIPANT_LOCAL : PARTICIPANT_PEER;
        uint64_t at = T + i * 4 * MS;
        uint64_t ns = i < 80 ? 50 * US : (uint64_t)(i - 70) * 2 * US;
        char task[32];

        snprintf(task, sizeof(task), "%s%ld", HOSTILE, (long)i);
        if (i < 80)
            scene_span(&scene, participant, KIND_TIMER, NAME_SCHEDULER_TICK, at + US, at + US + ns);
        else
            scene_preemption(&scene, participant, task, at + US, at + US + ns);
        scene_iteration(&scene, PARTICIPANT_PEER, 2 * i, at, at + US + participant * ns,
                        at + US + participant * ns, 0);
        scene_iteration(&scene, PARTICIPANT_LOCAL, 2 * i, at, at, at + ns + US + participant * US,
                        ITERATION_SLOW);
    }
    scene_finish(&scene);
}

static FILE *open_output(void)
{
    return fmemopen(output, sizeof(output), "w");
}

static void assert_has(const char *text)
{
    ck_assert_msg(strstr(output, text), "no '%s' in:\n%.3000s", text, output);
}

START_TEST(the_answer_fits_one_screen)
{
    FILE *out = open_output();
    size_t lines = 0;

    play();
    report_text_write(out, &scene.report, &(struct text_options){.outliers = 1});
    fclose(out);
    for (const char *next = output; *next; next++)
        lines += *next == '\n';
    ck_assert_uint_le(lines, 24);
    assert_has("80   50.0 us  both   timer      scheduler tick, every 4.00 ms\n");
    assert_has("24 smaller causes");
    assert_has("worst: #218  80.0 us, 40 x the median\n  node2   +1.00 us  preempt");
    assert_has("no events lost; NIC retry counters unavailable\n");
    scene_close(&scene);
}

START_TEST(outside_text_stays_text)
{
    FILE *out = open_output();

    play();
    const struct result *result = scene.report.results.items;
    report_text_write(out, &scene.report,
                      &(struct text_options){.outliers = 3, .all_causes = true});
    report_text_write_timeline(out, &scene.report, result, result->outliers.items,
                               &(struct text_options){0});
    fclose(out);
    ck_assert_ptr_null(strpbrk(output, "\033\xff"));
    assert_has("a\\x1b[2J\\x0a\"\\xff109");

    out = open_output();
    ck_assert_int_eq(report_json_write(out, &scene.report), 0);
    fclose(out);
    json_object *document = json_tokener_parse(output);
    json_object *name = NULL;
    ck_assert_int_eq(json_pointer_get(document, "/results/0/outliers/0/causes/0/name", &name), 0);
    ck_assert_str_eq(json_object_get_string(name), "a\033[2J\n\"\\xff109");
    json_object_put(document);
    scene_close(&scene);
}

UNIT_SUITE(report_text, the_answer_fits_one_screen, outside_text_stays_text)
