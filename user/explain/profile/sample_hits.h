#pragma once

#include "model/profile.h"
#include "model/raw_sample.h"

/* From the kernel's union perf_mem_data_src. */
enum memory_level memory_level_of(uint64_t data_source);

/*
 * What one sample adds to a profile. False if it is none of the loads that a memory event is
 * after: IBS samples every kind of operation, and knows no threshold.
 */
bool sample_hits(const struct profile_event *event, const struct raw_sample *sample,
                 struct hits *hits);
