/* An array too long to hold as json-c objects: each element is made only as it is written. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

/* It must last until the document is written, by json_write and to the same `out`. */
struct json_stream {
    FILE *out;
    size_t count;
    json_object *(*element)(void *context, size_t index); /* NULL fails the write */
    void *context;
};

void json_add_stream(json_object *object, const char *key, struct json_stream *stream);
