#include "output/text/text_page.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

bool text_wants_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR");

    return isatty(fileno(out)) && !(refusal && *refusal) && !text_equal(getenv("TERM"), "dumb");
}

static bool is_address(const char *host)
{
    return strchr(host, ':') || !host[strspn(host, "0123456789.")];
}

struct place text_place(const struct report *report, unsigned participant)
{
    const char *host = facts_get(report_facts(report, participant), FACT_HOSTNAME);
    struct place place = {""};

    if (participant == PARTICIPANT_LOCAL && !report->job)
        return (struct place){"local"};
    if (host && (report->job || !text_equal(host, report_host(report, PARTICIPANT_LOCAL)))) {
        text_printable(host, place.text, sizeof(place.text));
        if (!is_address(place.text))
            place.text[strcspn(place.text, ".")] = '\0';
    }
    if (*place.text && !text_equal(place.text, "local") && !text_equal(place.text, "both"))
        return place;
    if (report->participants.count <= ROLE_COUNT)
        return (struct place){"peer"};
    snprintf(place.text, sizeof(place.text), "peer %u", participant);
    return place;
}

struct text_page text_page_of(FILE *out, const struct report *report,
                              const struct text_options *options)
{
    size_t width = strlen("where");

    for (unsigned participant = 0; participant < report->participants.count; participant++)
        width = MAX(width, strlen(text_place(report, participant).text));
    return (struct text_page){out, report, options, (int)width};
}

void text_print(const struct text_page *page, enum style style, const char *format, ...)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_WARNING] = "1;33", [STYLE_ADVICE] = "1;36"};
    bool styled = page->options->colour && style != STYLE_PLAIN;
    va_list arguments;

    if (styled)
        fprintf(page->out, "\033[%sm", codes[style]);
    va_start(arguments, format);
    vfprintf(page->out, format, arguments);
    va_end(arguments);
    if (styled)
        fputs("\033[0m", page->out);
}

struct description text_culprit(const struct culprit *culprit, uint64_t address)
{
    struct description description;
    char raw[512];
    size_t length = strlen(culprit_describe(culprit, raw, sizeof(raw)));

    if (address && !culprit->root && kind_info(culprit->kind)->shows_address)
        snprintf(raw + length, sizeof(raw) - length, " at 0x%" PRIx64, address);
    text_printable(raw, description.text, sizeof(description.text));
    return description;
}

struct description text_sample(const struct sample *sample)
{
    struct description description;
    const char *object = sample->object ? basename(sample->object) : NULL;
    char raw[384];

    if (sample->symbol)
        snprintf(raw, sizeof(raw), "%.200s+0x%" PRIx64 "<%.100s>", sample->symbol, sample->offset,
                 object ?: "?");
    else if (object)
        snprintf(raw, sizeof(raw), "%.200s+0x%" PRIx64, object, sample->offset);
    else
        snprintf(raw, sizeof(raw), "0x%" PRIx64, sample->ip);
    text_printable(raw, description.text, sizeof(description.text));
    return description;
}
