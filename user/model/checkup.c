#include "model/checkup.h"

void checkup_free(struct checkup *checkup)
{
    vector_for_each (port, &checkup->ports) {
        vector_free(&port->gids);
        vector_free(&port->counters);
    }
    vector_free(&checkup->ports);
    vector_free(&checkup->tracing);
    vector_free(&checkup->jitter);
    vector_free(&checkup->self_test);
    facts_free(&checkup->facts);
    names_free(checkup->names);
    checkup->names = NULL;
}
