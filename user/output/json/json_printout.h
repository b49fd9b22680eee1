/* A value of a json-c document that is printed as JSON text, and never built as objects. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

/* It must stay where it was opened. */
struct json_printout {
    FILE *out;
    char *text;
    size_t length;
};

/* These return 0 or -ENOMEM. Adding closes the printout, also on failure. */
int json_printout_open(struct json_printout *printout);
int json_printout_add(struct json_printout *printout, json_object *object, const char *key);
