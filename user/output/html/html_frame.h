/* What every page has around its data: the style, and the script that draws it. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

void html_frame_begin(FILE *out);
/* Releases the object. These return 0 or a negative errno. */
int html_frame_data(FILE *out, json_object *object);
int html_frame_end(FILE *out);
