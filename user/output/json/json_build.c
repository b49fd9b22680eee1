#include "output/json/json_build.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define JSON_SCHEMA 1

json_object *json_document(const char *command, const struct losses *losses)
{
    json_object *document = json_object_new_object();

    json_set_number(document, "schema", JSON_SCHEMA);
    json_set_text(document, "command", command);
    json_object *lost = json_add_object(document, "lost");
    json_set_number(lost, "events", losses_total(losses));
    if (!losses_total(losses))
        return document;
    json_object *reasons = json_add_object(lost, "reasons");
    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
        if (losses->counts[reason])
            json_set_number(reasons, loss_reason_key(reason), losses->counts[reason]);
    return document;
}

static json_object *set(json_object *object, const char *key, json_object *value)
{
    if (object && json_object_object_add(object, key, value) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

void json_set_text(json_object *object, const char *key, const char *text)
{
    set(object, key, text ? json_object_new_string(text) : NULL);
}

void json_set_number(json_object *object, const char *key, uint64_t number)
{
    set(object, key, json_object_new_uint64(number));
}

void json_set_signed(json_object *object, const char *key, int64_t number)
{
    set(object, key, json_object_new_int64(number));
}

void json_set_real(json_object *object, const char *key, double number)
{
    char text[32];

    snprintf(text, sizeof(text), "%.9g", number);
    set(object, key, isfinite(number) ? json_object_new_double_s(number, text) : NULL);
}

void json_set_flag(json_object *object, const char *key, bool flag)
{
    set(object, key, json_object_new_boolean(flag));
}

void json_set_address(json_object *object, const char *key, uint64_t address)
{
    char text[24];

    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    json_set_text(object, key, text);
}

json_object *json_add_object(json_object *object, const char *key)
{
    return set(object, key, json_object_new_object());
}

json_object *json_add_array(json_object *object, const char *key)
{
    return set(object, key, json_object_new_array());
}

json_object *json_append_object(json_object *array)
{
    json_object *element = json_object_new_object();

    if (array && json_object_array_add(array, element) == 0)
        return element;
    json_object_put(element);
    return NULL;
}

void json_set_texts(json_object *object, const char *key, const char *const *texts, size_t count)
{
    json_object *array = json_add_array(object, key);

    for (size_t i = 0; array && i < count; i++) {
        json_object *element = texts[i] ? json_object_new_string(texts[i]) : NULL;

        if (json_object_array_add(array, element))
            json_object_put(element);
    }
}

static int write_and_release(FILE *out, json_object *document, int style)
{
    const char *text =
        document ? json_object_to_json_string_ext(document, style | JSON_C_TO_STRING_NOSLASHESCAPE)
                 : NULL;
    int error = text ? 0 : -ENOMEM;

    if (text && (fprintf(out, "%s\n", text) < 0 || fflush(out)))
        error = -errno;
    json_object_put(document);
    return error;
}

int json_write(FILE *out, json_object *document)
{
    return write_and_release(out, document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

int json_write_line(FILE *out, json_object *document)
{
    return write_and_release(out, document, JSON_C_TO_STRING_PLAIN);
}
