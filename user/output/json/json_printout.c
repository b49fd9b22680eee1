#include "output/json/json_printout.h"

#include <errno.h>
#include <stdlib.h>

#include "output/json/json_build.h"

int json_printout_open(struct json_printout *printout)
{
    *printout = (struct json_printout){0};
    printout->out = open_memstream(&printout->text, &printout->length);
    return printout->out ? 0 : -ENOMEM;
}

int json_printout_add(struct json_printout *printout, json_object *object, const char *key)
{
    bool whole = !ferror(printout->out);
    json_object *value = fclose(printout->out) == 0 && whole ? json_add_array(object, key) : NULL;

    if (!value) {
        free(printout->text);
        return -ENOMEM;
    }
    json_object_set_serializer(value, json_object_userdata_to_json_string, printout->text,
                               json_object_free_userdata);
    return 0;
}
