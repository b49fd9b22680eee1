#include "measure/serve/order.h"

#include <string.h>

#include "base/text.h"
#include "host/stop_signal.h"
#include "loop/engine_table.h"
#include "measure/report_builder.h"
#include "measure/run/run.h"
#include "model/scope.h"

#define PULSE_NS NS_PER_SECOND

struct pulse {
    struct channel *channel;
    uint64_t sent_ns;
    bool has_failed;
};

#define for_each_option(option, set)                                                               \
    for (const struct engine_option *(option) = (set) ? (set)->options : NULL;                     \
         (option) && (option)->name && (option) < (set)->options + ORDER_OPTIONS; (option)++)

static bool was_given(const struct engine_settings *settings, const struct engine_option *option)
{
    struct engine_settings defaults = {0};

    settings->owner->set_defaults(defaults.bytes);
    return option->doc &&
           memcmp(settings->bytes + option->offset, defaults.bytes + option->offset,
                  option->kind == ENGINE_OPTION_TEXT ? sizeof(char *) : sizeof(int)) != 0;
}

const char *order_left_out(const struct run_settings *settings)
{
    for_each_option(option,
                    settings->engine_settings.owner) if (option->kind == ENGINE_OPTION_TEXT &&
                                                         was_given(&settings->engine_settings,
                                                                   option)) return option->name;
    return NULL;
}

struct order order_of(const struct run_settings *settings, bool trace)
{
    const struct engine_settings *own = &settings->engine_settings;
    struct order order = {.transport = engine_number(settings->engine),
                          .operation_plus_one =
                              settings->operation_given ? settings->operation + 1 : 0,
                          .bytes = settings->first_bytes,
                          .iterations = settings->iterations,
                          .duration_ns = settings->duration_ns,
                          .interval_ns = settings->interval_ns,
                          .threshold_ns = settings->threshold_ns,
                          .timeout_ns = settings->timeout_ns,
                          .trace = trace};

    for_each_option(option, own->owner)
    {
        int value = 0;

        if (option->kind == ENGINE_OPTION_TEXT || !was_given(own, option))
            continue;
        memcpy(&value, own->bytes + option->offset, sizeof(value));
        order.options_plus_one[option - own->owner->options] = (uint64_t)value + 1;
    }
    return order;
}

static bool takes(const struct engine_option *option, int value)
{
    int choices = 0;

    while (option->kind == ENGINE_OPTION_CHOICE && option->choices[choices])
        choices++;
    if (option->kind == ENGINE_OPTION_SWITCH || option->kind == ENGINE_OPTION_CHOICE)
        return choices ? value < choices : value == 1;
    return option->kind != ENGINE_OPTION_TEXT && value >= option->min && value <= option->max;
}

/* They go on top of the server's own, such as its device. */
static bool take_options(struct engine_settings *settings, const struct engine_option_set *set,
                         const struct order *order)
{
    for_each_option(option, set)
    {
        int value = (int)(order->options_plus_one[option - set->options] - 1);

        if (value < 0)
            continue;
        if (!option->doc || !takes(option, value))
            return false;
        if (settings->owner != set)
            set->set_defaults(settings->bytes);
        settings->owner = set;
        memcpy(settings->bytes + option->offset, &value, sizeof(value));
    }
    return true;
}

static const char *take_order(struct run_options *run, const struct order *order)
{
    struct run_settings *settings = &run->settings;
    const struct engine_type *engine = engine_by_number(order->transport);

    if (settings->engine && settings->engine != engine)
        return "this server was started with another --transport";
    if (settings->engine_settings.owner != engine->options)
        settings->engine_settings = (struct engine_settings){0};
    if (!take_options(&settings->engine_settings, engine->options, order))
        return "this server does not know a flag of the transport; run the same version of whylat "
               "everywhere";
    settings->host = order->host;
    settings->port = (uint16_t)order->port;
    settings->listens = false;
    settings->operation_given = order->operation_plus_one;
    settings->operation =
        order->operation_plus_one ? order->operation_plus_one - 1 : OPERATION_WRITE;
    settings->first_bytes = settings->last_bytes = order->bytes;
    settings->iterations = order->iterations;
    settings->duration_ns = order->duration_ns;
    settings->interval_ns = order->interval_ns;
    settings->threshold_ns = order->threshold_ns;
    settings->timeout_ns = order->timeout_ns;
    run->trace &= order->trace;
    engine_adopt(settings, engine);
    return NULL;
}

static bool should_stop(void *context)
{
    struct pulse *pulse = context;
    uint64_t now_ns = clock_now_ns();

    if (now_ns - pulse->sent_ns >= PULSE_NS && !pulse->has_failed) {
        pulse->sent_ns = now_ns;
        pulse->has_failed = channel_send(pulse->channel, &(struct message){.type = MESSAGE_PONG},
                                         now_ns + PULSE_NS);
    }
    return pulse->has_failed || stop_signal_received();
}

static enum pair_place place_of(const struct culprit *culprit)
{
    if (culprit->kind == KIND_FABRIC)
        return PLACE_FABRIC;
    return culprit->participant == PARTICIPANT_LOCAL ? PLACE_FROM : PLACE_TO;
}

static void sum_up_causes(const struct result *result, struct summary *summary)
{
    struct pair *pair = &summary->pair;
    size_t count = 0;

    vector_for_each (total, &result->causes) {
        struct culprit culprit = total->culprit;

        pair->lost_ns[place_of(&culprit)] += culprit.self ? 0 : total->ns;
        pair->retry_ns += culprit.mechanism == MECHANISM_RESEND ? total->ns : 0;
        if (count == PAIR_CAUSES || culprit.self)
            continue;
        culprit_describe(&culprit, summary->cause_names[count],
                         sizeof(summary->cause_names[count]));
        pair->causes[count++] = (struct pair_cause){NULL, total->ns, total->count, culprit.kind,
                                                    (uint8_t)place_of(&culprit)};
    }
}

static void sum_up(const struct report *report, const struct order *order, struct summary *summary)
{
    const struct result *result = report->results.items;
    struct pair *pair = &summary->pair;

    summary->losses = report->losses;
    if (!report->results.count)
        return;
    pair->latency = result->latency;
    pair->covered_ns = scope_of_result(report, result).ns;
    pair->excess_ns = result->excess_ns;
    sum_up_causes(result, summary);
    vector_for_each (part, &result->typical)
        if (facts_get(report_facts(report, PARTICIPANT_PEER), FACT_TRACED))
            pair->typical_ns[place_of(&part->culprit)] += part->ns;
    for (size_t i = 0; i < ORDER_PERCENTILES; i++)
        summary->percentiles_ns[i] =
            histogram_percentile(result->histogram, (double)order->percents[i] / PERCENT_SCALE);
}

void order_carry_out(const struct order *order, const struct serve_options *server,
                     struct channel *channel, struct summary *summary)
{
    struct pulse pulse = {channel, clock_now_ns(), false};
    struct run_options run = {server->settings, .trace = server->trace, .tracer = server->tracer,
                              .hooks = {should_stop, .context = &pulse}};
    const char *error = take_order(&run, order);
    struct run_outcome outcome = {0};
    struct report_builder builder = {0};

    *summary = (struct summary){0};
    if (!error && order->host[0]) {
        bool has_report =
            !report_builder_start(&builder, &(struct analysis_options){.top = 1}, false);

        if (has_report)
            run_measure(&run, &builder.feed, &outcome);
        if (has_report && !report_builder_finish(&builder))
            sum_up(&builder.report, order, summary);
        if (outcome.failure.error || !summary->pair.latency.count)
            error = outcome.failure.error ? outcome.failure.text : "nothing was measured";
    }
    text_copy(summary->error, sizeof(summary->error), error ?: "");
    report_builder_free(&builder);
}
