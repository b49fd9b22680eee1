/* What each syscall can wait for. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include "span_record.h"

enum call_class call_class_of(int number);
bool call_is_exit(int number);
/* It goes on with a sleep that a stop cut short. */
bool call_is_restart(int number);
