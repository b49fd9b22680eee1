/* What the stages of a work request say about its slices. request_stages.h lists them. */
#pragma once

#include "explain/slices.h"

/* The kernel reports neither kind, and other code is sampled or another thread's. */
static inline bool span_is_stage(const struct span *span)
{
    return (span->kind == KIND_FABRIC || span->kind == KIND_CODE) && span->address &&
           !(span->flags & (SPAN_SAMPLED | SPAN_HISTORY | SPAN_COVER));
}

bool stages_exist(const struct timeline *timeline);
bool stages_await_event(const struct timeline *timeline);
/* Withdraws the slices that prove nothing. `sees_all`: no event of the thread is missing. */
void stages_weigh(struct slices *slices, bool sees_all);
