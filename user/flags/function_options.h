/* --function, --usdt, --label and --no-throw. The parser's input is a struct function_requests. */
#pragma once

#include <argp.h>

extern const struct argp function_options_argp;
