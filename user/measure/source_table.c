#include "measure/source_table.h"

extern const struct source_ops loop_source, marks_source, probe_source, event_loop_source,
    interruption_source, mpi_source, verbs_source;

const struct source_ops *const source_table[] = {
    &loop_source,         &marks_source, &probe_source, &event_loop_source,
    &interruption_source, &mpi_source,   &verbs_source, NULL,
};
