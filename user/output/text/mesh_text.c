/* A mesh: its suspects first, and then its slowest pairs. */
#include <string.h>

#include "base/format.h"
#include "base/text.h"
#include "output/mesh_formats.h"

#define SCREEN_SUSPECTS 20
#define SCREEN_PAIRS 6

static void write_suspects(FILE *out, const struct mesh *mesh, bool in_full)
{
    size_t count = mesh->suspects.count;
    size_t shown = in_full ? count : MIN(count, SCREEN_SUSPECTS);
    char reason[1024];

    if (count)
        fprintf(out, "\n%s suspect%s\n", format_count(count).text, text_plural(count));
    else if (mesh->usual_ns)
        fputs(mesh->hosts.count > 2
                  ? "\nno suspects: no host, port or link stands out from the others\n"
                  : "\nno suspects, but one pair has nothing to be compared with\n",
              out);
    for (const struct suspect *suspect = mesh->suspects.items;
         shown && suspect < mesh->suspects.items + shown; suspect++) {
        fprintf(out, "  %-11s  %s", suspect_kind_name(suspect->kind),
                PRINTABLE(mesh->hosts.items[suspect->hosts[0]].name));
        if (suspect->hosts[1] != MESH_NO_HOST)
            fprintf(out, " <-> %s", PRINTABLE(mesh->hosts.items[suspect->hosts[1]].name));
        fprintf(out, ": %s\n", text_printable(suspect->reason, reason, sizeof(reason)));
    }
    if (shown < count)
        fprintf(out, "  and %s more; --all-causes lists them\n", format_count(count - shown).text);
}

static int slowest_first(const void *left, const void *right)
{
    const struct pair *a = *(const struct pair *const *)left;
    const struct pair *b = *(const struct pair *const *)right;

    return COMPARE(b->latency.mean, a->latency.mean) ?: COMPARE(a, b);
}

static void write_pair(FILE *out, const struct mesh *mesh, const struct pair *pair, int width)
{
    const struct pair_cause *cause = pair->causes;
    const char *host = mesh_host_at(mesh, pair, cause->place);

    fprintf(out, "  %-*s  %-*s %9s %9s %9s %9s", width,
            PRINTABLE(mesh_host_at(mesh, pair, PLACE_FROM)), width,
            PRINTABLE(mesh_host_at(mesh, pair, PLACE_TO)), format_duration(pair->latency.p50).text,
            pair_is_traced(pair) ? format_duration(pair->typical_ns[PLACE_FABRIC]).text : "",
            format_duration(pair->latency.p99).text, format_duration(pair->latency.max).text);
    if (cause->ns)
        fprintf(out, "  %s %s%s%s", kind_name(cause->kind), PRINTABLE(cause->name),
                host ? " on " : "", PRINTABLE(host));
    fputc('\n', out);
}

static void write_pairs(FILE *out, const struct mesh *mesh, bool in_full)
{
    VECTOR(const struct pair *) measured = {0};
    int width = (int)strlen("from");

    vector_for_each (host, &mesh->hosts)
        width = CLAMP((int)strlen(host->name), width, 40);
    vector_for_each (pair, &mesh->pairs)
        if (pair->latency.count && vector_push(&measured, pair))
            break;
    vector_sort(&measured, slowest_first);
    if (measured.count)
        fprintf(out,
                "\nthe slowest pairs on average; a usual round trip takes %s\n  %-*s  %-*s       "
                "p50 in "
                "fabric       p99       max  largest cause of spikes\n",
                format_duration(mesh->usual_ns).text, width, "from", width, "to");
    for (size_t i = 0; i < (in_full ? measured.count : MIN(measured.count, SCREEN_PAIRS)); i++)
        write_pair(out, mesh, measured.items[i], width);
    vector_free(&measured);
}

void mesh_text_write(FILE *out, const struct mesh *mesh, bool in_full)
{
    uint64_t hosts = mesh->hosts.count;
    uint64_t measured = 0;

    vector_for_each (pair, &mesh->pairs)
        measured += pair->latency.count > 0;
    fprintf(out, "%s hosts over %s  %s of their %s pairs%s\n", format_count(hosts).text,
            mesh->transport, format_count(measured).text,
            format_count(hosts * (hosts - 1) / 2).text,
            mesh->was_stopped ? ", until a signal" : "");
    write_suspects(out, mesh, in_full);
    write_pairs(out, mesh, in_full);
    if (mesh->cleared_count)
        fprintf(out, "\nlinks that stood out once, and not when measured again: %s",
                format_count(mesh->cleared_count).text);
    if (mesh->untraced_count)
        fprintf(out,
                "\nnot traced at both ends: %s pairs. Their hosts' time cannot be told from the "
                "fabric's; %s",
                format_count(mesh->untraced_count).text,
                mesh->wants_trace ? "'whylat doctor' on a host says what tracing needs"
                                  : "leave out --no-trace for that");
    fprintf(out, "\n%s\n", losses_describe(&mesh->losses).text);
}
