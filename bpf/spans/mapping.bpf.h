#pragma once

#include "spans/state.bpf.h"

/* Sets the record's number and name from its address, in the current process. */
int describe_mapping(struct record *record);
