#include "flags/sample_options.h"

#include "flags/options.h"
#include "host/pmu_parse.h"

enum {
    KEY_SAMPLE = 0x5a00,
    KEY_PERIOD,
    KEY_RATE,
};

static const struct argp_option options[] = {
    {"sample", KEY_SAMPLE, "EVENT", OPTION_ARG_OPTIONAL,
     "Also sample instruction addresses (default cycles, else cpu-clock); each sample is an "
     "interrupt",
     0},
    {"sample-period", KEY_PERIOD, "N", 0, "Sample about every Nth event", 0},
    {"sample-rate", KEY_RATE, "HZ", 0, "Take about HZ samples a second (default 4000)", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct loop_sampling_options *sampling = state->input;
    struct failure failure = {0};
    struct pmu_event event;

    switch (key) {
    case KEY_SAMPLE:
        if (text && pmu_event_parse(PMU_DEVICES, text, &event, &failure))
            option_error(state, "--sample: %s", failure.text);
        sampling->event = text;
        break;
    case KEY_PERIOD:
        sampling->period = option_number(state, "--sample-period", text, 1, INT64_MAX / 2);
        break;
    case KEY_RATE:
        sampling->frequency = option_number(state, "--sample-rate", text, 1, INT32_MAX);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    if (sampling->period && sampling->frequency)
        option_error(state, "give --sample-period or --sample-rate, not both");
    sampling->enabled = true;
    return 0;
}

const struct argp sample_options_argp = {.options = options, .parser = parse_option};
