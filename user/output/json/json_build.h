/* Short forms for building json-c documents. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "model/loss.h"

/* A document with "schema", "command" and "lost". */
json_object *json_document(const char *command, const struct losses *losses);

/* NULL gives null. */
void json_set_text(json_object *object, const char *key, const char *text);
void json_set_number(json_object *object, const char *key, uint64_t number);
void json_set_signed(json_object *object, const char *key, int64_t number);
void json_set_real(json_object *object, const char *key, double number);
void json_set_flag(json_object *object, const char *key, bool flag);
/* As "0x...": JSON readers lose the low bits of large numbers. */
void json_set_address(json_object *object, const char *key, uint64_t address);
void json_set_texts(json_object *object, const char *key, const char *const *texts, size_t count);

/* These return the new child. */
json_object *json_add_object(json_object *object, const char *key);
json_object *json_add_array(json_object *object, const char *key);
json_object *json_append_object(json_object *array);

/* Write the document, indented or as one line, and release it. Return 0 or a negative errno. */
int json_write(FILE *out, json_object *document);
int json_write_line(FILE *out, json_object *document);
