#include "loop/engine.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void engine_add_fact(struct engine *engine, const char *key, const char *format, ...)
{
    va_list arguments;

    if (engine->info.fact_count == ENGINE_MAX_FACTS)
        return;
    struct engine_fact *fact = &engine->info.facts[engine->info.fact_count++];

    text_copy(fact->key, sizeof(fact->key), key);
    va_start(arguments, format);
    vsnprintf(fact->value, sizeof(fact->value), format, arguments);
    va_end(arguments);
}
