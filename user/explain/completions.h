/* The time from a device's completion timestamp until its interrupt woke the loop. */
#pragma once

#include "model/report.h"

/*
 * The loop knows only when it saw each completion. This cuts its NAME_COMPLETION_INTERRUPT spans to
 * the last sleep in them, since what follows the wake-up has causes of its own.
 */
void completions_cut_to_sleep(struct timeline *timeline);
