#include "model/host_keys.h"
#include "output/checkup_formats.h"
#include "output/json/json_build.h"

static json_object *append_line(json_object *list, const struct checkup_line *line)
{
    json_object *entry = json_append_object(list);

    json_set_text(entry, "name", line->name);
    json_set_text(entry, "text", line->text);
    json_set_text(entry, "command", line->command);
    return entry;
}

static void append_port(json_object *list, const struct checkup_port *port)
{
    json_object *entry = json_append_object(list);

    json_set_text(entry, "device", port->device);
    json_set_number(entry, "port", (uint64_t)port->number);
    json_set_text(entry, "fabric", port->fabric);
    json_set_text(entry, "state", port->state);
    json_set_text(entry, "rate", port->rate);
    json_set_text(entry, "driver", port->driver);
    json_set_text(entry, "netdev", port->netdev);
    json_set_flag(entry, "software", port->software);
    if (port->numa_node < 0)
        json_set_text(entry, "numa_node", NULL);
    else
        json_set_signed(entry, "numa_node", port->numa_node);
    json_set_text(entry, "problem", port->problem);
    json_set_text(entry, "command", port->command);
    json_object *gids = json_add_array(entry, "gids");
    vector_for_each (gid, &port->gids) {
        json_object *listed = json_append_object(gids);

        json_set_signed(listed, "index", gid->index);
        json_set_text(listed, "type", gid->type);
        json_set_text(listed, "address", gid->address);
        json_set_text(listed, "netdev", gid->netdev);
    }
    json_object *counters = json_add_array(entry, "counters");
    vector_for_each (name, &port->counters)
        if (counters)
            json_object_array_add(counters, json_object_new_string(*name));
}

static void add_self_test(json_object *list, const struct self_test_rows *rows)
{
    vector_for_each (row, rows) {
        json_object *entry = json_append_object(list);

        json_set_text(entry, "name", row->name);
        json_set_text(entry, "expected", row->expected);
        json_set_text(entry, "result", self_test_outcome_name(row->outcome));
        json_set_number(entry, "right", row->right);
        json_set_number(entry, "wrong", row->wrong);
        json_set_number(entry, "swamped", row->swamped);
        if (row->timed)
            json_set_real(entry, "time_error", row->time_error);
        else
            json_set_text(entry, "time_error", NULL);
        json_set_text(entry, "remark", row->remark[0] ? row->remark : NULL);
    }
}

int checkup_json_write(FILE *out, const struct checkup *checkup)
{
    static const char *const states[] = {[FINDING_UNAVAILABLE] = "unavailable",
                                         [FINDING_FINE] = "fine",
                                         [FINDING_JITTER] = "jitter"};
    json_object *document = json_document("doctor", &(struct losses){0});

    json_set_text(document, "hostname", facts_get(&checkup->facts, FACT_HOSTNAME));
    json_set_text(document, "kernel", facts_get(&checkup->facts, FACT_KERNEL));
    json_set_text(document, "cpus", facts_get(&checkup->facts, HOST_CPUS));
    json_object *list = json_add_array(document, "jitter");
    vector_for_each (line, &checkup->jitter)
        json_set_text(append_line(list, line), "state", states[line->state]);
    list = json_add_array(document, "tracing");
    vector_for_each (line, &checkup->tracing)
        json_set_flag(append_line(list, line), "available", line->state == FINDING_FINE);
    list = json_add_array(document, "ports");
    vector_for_each (port, &checkup->ports)
        append_port(list, port);
    if (checkup->self_test.count)
        add_self_test(json_add_array(document, "self_test"), &checkup->self_test);
    json_object *facts = json_add_object(document, "facts");
    vector_for_each (fact, &checkup->facts.list)
        json_set_text(facts, fact->key, fact->value);
    return json_write(out, document);
}
