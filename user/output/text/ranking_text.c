#include <string.h>

#include "base/format.h"
#include "base/text.h"
#include "output/ranking_report.h"

#define DETAILED_HOSTS 5 /* the others get their largest cause only */
#define CAUSES_OF_A_HOST 3
#define CAUSES_OF_ALL 6
#define NAME_SIZE 128

static char *host_label(const struct ranked_host *host, char *out)
{
    snprintf(out, NAME_SIZE, "%.60s%s%.60s", PRINTABLE(host->name), host->peer ? " <-> " : "",
             PRINTABLE(host->peer));
    return out;
}

static void write_culprit(FILE *out, const struct culprit *culprit)
{
    char text[512];

    fprintf(out, "%-9s %s\n", kind_name(culprit->kind),
            PRINTABLE(culprit_describe(culprit, text, sizeof(text))));
}

/* The first cause ends the host's own line, and unexplained time takes its place by size. */
static void write_host_causes(FILE *out, const struct ranked_host *host, size_t limit, int indent)
{
    uint64_t unexplained_ns = host->unexplained_ns;
    size_t next = 0;

    if (!host->lost_ns)
        fputs("  nothing lost\n", out);
    for (size_t line = 0; line < limit; line++) {
        const struct ranked_cause *cause =
            next < host->causes.list.count ? &host->causes.list.items[next] : NULL;
        uint64_t cause_ns = cause ? cause->ns : 0;

        if (!cause_ns && !unexplained_ns)
            return;
        fprintf(out, "%*s  %4s ", line ? indent : 0, "",
                format_share(MAX(cause_ns, unexplained_ns), host->lost_ns).text);
        if (cause_ns > unexplained_ns) {
            write_culprit(out, &cause->culprit);
            next++;
        } else {
            fputs("unexplained\n", out);
            unexplained_ns = 0;
        }
    }
}

static void write_hosts(FILE *out, const struct ranking *ranking, bool all_causes)
{
    char label[NAME_SIZE];
    size_t width = strlen("host");
    size_t rank = 0;

    vector_for_each (host, &ranking->hosts)
        width = MAX(width, strlen(host_label(host, label)));
    fprintf(out, "rank  %-*s  lost a second     worst       p50       p99  measured  causes\n",
            (int)width, "host");
    vector_for_each (host, &ranking->hosts) {
        size_t limit = ++rank <= DETAILED_HOSTS ? CAUSES_OF_A_HOST : 1;
        int indent = fprintf(
            out, "%4zu  %-*s  %13s  %8s  %8s  %8s  %8s", rank, (int)width, host_label(host, label),
            format_duration(ranked_ns_per_second(host)).text, format_duration(host->worst_ns).text,
            host->p50_ns ? format_duration(host->p50_ns).text : "",
            host->p99_ns ? format_duration(host->p99_ns).text : "",
            format_duration(host->measured_ns).text);

        write_host_causes(out, host, all_causes ? SIZE_MAX : limit, indent);
    }
}

static void write_common_causes(FILE *out, const struct ranking *ranking, size_t limit)
{
    uint64_t lost_ns = 0;

    vector_for_each (host, &ranking->hosts)
        lost_ns += host->lost_ns;
    if (ranking->causes.list.count && ranking->hosts.count > 1)
        fputs("\nover all hosts\n  share  hosts      count     worst  cause\n", out);
    else
        return;
    for (size_t i = 0; i < MIN(limit, ranking->causes.list.count); i++) {
        const struct ranked_cause *cause = &ranking->causes.list.items[i];

        fprintf(out, "  %5s  %5s  %9s  %8s  ", format_share(cause->ns, lost_ns).text,
                format_count(cause->hosts).text, format_count(cause->count).text,
                format_duration(cause->worst_ns).text);
        write_culprit(out, &cause->culprit);
    }
}

void ranking_text_write(FILE *out, const struct ranking *ranking, bool all_causes)
{
    fprintf(out, "%s recording%s, the noisiest host first", format_count(ranking->recordings).text,
            text_plural(ranking->recordings));
    if (ranking->narrowed)
        fprintf(out, ", by outliers %s only", PRINTABLE(ranking->narrowed));
    fputs("\n\n", out);
    write_hosts(out, ranking, all_causes);
    write_common_causes(out, ranking, all_causes ? SIZE_MAX : CAUSES_OF_ALL);
    fputc('\n', out);
    vector_for_each (file, &ranking->unread)
        fprintf(out, "note: %s was left out\n", PRINTABLE(*file));
    vector_for_each (host, &ranking->hosts)
        if (host->steady_ns > host->lost_ns / 2)
            fprintf(out,
                    "note: %s is slow all the time, against the best median of the same test\n",
                    host_label(host, (char[NAME_SIZE]){0}));
    vector_for_each (note, &ranking->notes)
        fprintf(out, "note: %s\n", PRINTABLE(*note));
    if (ranking->hosts.count && ranking->hosts.items->lost_ns)
        fprintf(out, "for details and advice: whylat report %s\n",
                PRINTABLE(ranking->hosts.items->worst_file));
}
