#include "output/html/html_frame.h"

#include <errno.h>
#include <string.h>

static const unsigned char script[] = {
#include "page_script.inc"
};

static const unsigned char style[] = {
#include "page_style.inc"
};

/* The policy keeps the page from reaching any network, whatever its data holds. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"generator\" content=\"whylat " WHYLAT_VERSION "\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>whylat</title>\n<style>\n";

static const char body[] =
    "</style>\n</head>\n<body>\n<noscript>This whylat report needs JavaScript. It loads nothing "
    "from the network.</noscript>\n";

void html_frame_begin(FILE *out)
{
    fputs(head, out);
    fwrite(style, 1, sizeof(style), out);
    fputs(body, out);
}

/* Without a '<', no text can end the element or open a comment in it. */
static void write_data(FILE *out, const char *json)
{
    fputs("<script type=\"application/json\">", out);
    while (*json) {
        size_t length = strcspn(json, "<");

        fwrite(json, 1, length, out);
        if (json[length])
            fputs("\\u003c", out);
        json += length + (json[length] != '\0');
    }
    fputs("</script>\n", out);
}

int html_frame_data(FILE *out, json_object *object)
{
    const char *json =
        object ? json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;

    if (json)
        write_data(out, json);
    json_object_put(object);
    return json ? 0 : -ENOMEM;
}

int html_frame_end(FILE *out)
{
    fputs("<script type=\"module\">\n", out);
    fwrite(script, 1, sizeof(script), out);
    fputs("</script>\n</body>\n</html>\n", out);
    return fflush(out) || ferror(out) ? -(errno ? errno : EIO) : 0;
}
