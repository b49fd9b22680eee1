#include "output/json/json_stream.h"

#include <json-c/printbuf.h>
#include <string.h>

#include "output/json/json_build.h"

#define INDENT 2

static void write_indented(FILE *out, const char *text, int level)
{
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\n");

        fprintf(out, "\n%*s", INDENT * level, "");
        fwrite(line, 1, length, out);
        line += length + (line[length] != '\0');
    }
}

/* json-c holds the text of the document so far in `pending`, which has to go out first. */
static int write_stream(json_object *array, struct printbuf *pending, int level, int flags)
{
    const struct json_stream *stream = json_object_get_userdata(array);

    fwrite(pending->buf, 1, (size_t)pending->bpos, stream->out);
    printbuf_reset(pending);
    fputc('[', stream->out);
    for (size_t i = 0; i < stream->count && !ferror(stream->out); i++) {
        json_object *element = stream->element(stream->context, i);
        const char *text = element ? json_object_to_json_string_ext(element, flags) : NULL;

        if (text) {
            fputs(i ? "," : "", stream->out);
            write_indented(stream->out, text, level + 1);
        }
        json_object_put(element);
        if (!text)
            return -1;
    }
    write_indented(stream->out, "]", level);
    return 0;
}

void json_add_stream(json_object *object, const char *key, struct json_stream *stream)
{
    json_object *array = json_add_array(object, key);

    if (array && stream->count)
        json_object_set_serializer(array, write_stream, stream, NULL);
}
