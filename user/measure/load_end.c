#include "measure/load_end.h"

#include <errno.h>

#include "loop/engine_table.h"

#define LOAD_MESSAGE_BYTES (256U << 10)

int load_end_open(struct load_end *end, const struct engine_options *loop, int cpu,
                  struct measurement *measurement, struct failure *failure)
{
    struct run_settings settings = *loop->settings;
    int spare = placement_take_spare(measurement_placement(measurement));
    struct worker_options options = {*loop, .cpu = spare < 0 ? cpu : spare};
    struct message request = {.type = MESSAGE_OPEN};
    struct failure own = {0};
    struct reply reply;

    if (!settings.engine->choose_load)
        return failure_set(failure, -EINVAL, "--load needs --transport verbs, tcp or udp");
    settings.engine->choose_load(&settings);
    settings.first_bytes = settings.last_bytes = LOAD_MESSAGE_BYTES;
    options.engine.settings = &settings;
    options.engine.is_load = true;
    if (loop->initiator)
        request.open.address = *loop->initiator;
    if (failure_check(&own, worker_start(&options, &end->worker), "start the flow's process") ||
        worker_ask(end->worker, &request, settings.timeout_ns, &reply, &own))
        return failure_set(failure, own.error, "--load: %s", own.text);
    end->address = reply.address;
    end->shares_cpu = spare < 0;
    return failure_check(failure, measurement_add_own_process(measurement, end->worker->pid),
                         "trace the flow");
}

void load_end_close(struct load_end *end)
{
    worker_free(end->worker);
    *end = (struct load_end){0};
}
