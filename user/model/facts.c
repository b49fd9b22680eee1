#include "model/facts.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

int facts_set(struct facts *facts, struct fact fact)
{
    vector_for_each (known, &facts->list) {
        if (text_equal(known->key, fact.key)) {
            *known = fact;
            return 0;
        }
    }
    return vector_push(&facts->list, fact);
}

const char *facts_get(const struct facts *facts, const char *key)
{
    vector_for_each (fact, &facts->list)
        if (text_equal(fact->key, key))
            return fact->value;
    return NULL;
}

int64_t facts_get_number(const struct facts *facts, const char *key, int64_t fallback)
{
    const char *text = facts_get(facts, key);
    char *rest = NULL;
    int64_t value = text ? strtoll(text, &rest, 10) : 0;

    return rest == text ? fallback : value;
}

void facts_free(struct facts *facts)
{
    vector_free(&facts->list);
}

static const char *intern_formatted(struct names *names, const char *format, va_list arguments)
{
    char text[NAMES_MAX_LENGTH];

    vsnprintf(text, sizeof(text), format, arguments);
    return names_intern(names, text);
}

int feed_fact(const struct feed *feed, unsigned participant, const char *key, const char *format,
              ...)
{
    struct event event = {.type = EVENT_FACT, .participant = participant};
    va_list arguments;

    event.fact.key = names_intern(feed->names, key);
    va_start(arguments, format);
    event.fact.value = intern_formatted(feed->names, format, arguments);
    va_end(arguments);
    return sink_send(&feed->sink, &event);
}

int feed_note(const struct feed *feed, unsigned participant, const char *format, ...)
{
    struct event event = {.type = EVENT_NOTE, .participant = participant};
    va_list arguments;

    va_start(arguments, format);
    event.note = intern_formatted(feed->names, format, arguments);
    va_end(arguments);
    return sink_send(&feed->sink, &event);
}

int feed_row(const struct feed *feed, const struct row *row)
{
    return sink_send(&feed->sink, &(struct event){.type = EVENT_ROW, .row = row});
}

int feed_loss(const struct feed *feed, unsigned participant, struct loss loss)
{
    return sink_send(&feed->sink, &(struct event){EVENT_LOSS, participant, .loss = loss});
}
