/* A mesh as JSON and CSV, and as the page that draws the same JSON. */
#include <errno.h>

#include "output/csv/csv.h"
#include "output/html/html_frame.h"
#include "output/json/json_build.h"
#include "output/json/json_stream.h"
#include "output/json/report_json.h"
#include "output/mesh_formats.h"

/* A browser cannot hold many more. The page keeps those that are slow or failed first. */
#define PAGE_PAIRS 20000

static const char *const place_names[PLACE_COUNT] = {"from", "to", "fabric"};

static json_object *pair_at(void *context, size_t index)
{
    const struct mesh *mesh = context;
    const struct pair *pair = &mesh->pairs.items[index];
    json_object *object = json_object_new_object();

    json_set_text(object, "from", mesh_host_at(mesh, pair, PLACE_FROM));
    json_set_text(object, "to", mesh_host_at(mesh, pair, PLACE_TO));
    json_set_text(object, "error", pair->error);
    report_json_latency(json_add_object(object, "latency"), &pair->latency);
    json_set_number(object, "covered_ns", pair->covered_ns);
    json_set_number(object, "excess_ns", pair->excess_ns);
    json_object *typical = pair_is_traced(pair) ? json_add_object(object, "typical_ns") : NULL;

    for (int place = 0; typical && place < PLACE_COUNT; place++)
        json_set_number(typical, place_names[place], pair->typical_ns[place]);
    json_object *causes = json_add_array(object, "causes");

    for (const struct pair_cause *cause = pair->causes;
         cause < pair->causes + PAIR_CAUSES && cause->ns; cause++) {
        json_object *entry = json_append_object(causes);

        json_set_text(entry, "kind", kind_name(cause->kind));
        json_set_text(entry, "name", cause->name);
        json_set_text(entry, "host", mesh_host_at(mesh, pair, cause->place));
        json_set_number(entry, "count", cause->count);
        json_set_number(entry, "ns", cause->ns);
    }
    return object;
}

static void fill_mesh(json_object *object, const struct mesh *mesh)
{
    json_object *suspects = json_add_array(object, "suspects");
    json_object *hosts = json_add_array(object, "hosts");

    json_set_text(object, "transport", mesh->transport);
    json_set_number(object, "usual_ns", mesh->usual_ns);
    json_set_number(object, "cleared_links", mesh->cleared_count);
    json_set_number(object, "pair_count", mesh->pairs.count);
    vector_for_each (suspect, &mesh->suspects) {
        json_object *entry = json_append_object(suspects);
        bool is_pair = suspect->hosts[1] != MESH_NO_HOST;
        const char *const names[] = {mesh->hosts.items[suspect->hosts[0]].name,
                                     mesh->hosts.items[suspect->hosts[is_pair]].name};

        json_set_text(entry, "kind", suspect_kind_name(suspect->kind));
        json_set_texts(entry, "hosts", names, 1 + is_pair);
        json_set_text(entry, "reason", suspect->reason);
    }
    vector_for_each (host, &mesh->hosts) {
        json_object *entry = json_append_object(hosts);

        json_set_text(entry, "name", host->name);
        json_set_text(entry, "error", host->error);
    }
}

int mesh_json_write(FILE *out, const struct mesh *mesh)
{
    json_object *document = json_document("mesh", &mesh->losses);
    struct json_stream pairs = {out, mesh->pairs.count, pair_at, (void *)mesh};

    fill_mesh(document, mesh);
    json_add_stream(document, "pairs", &pairs);
    return json_write(out, document);
}

int mesh_html_write(FILE *out, const struct mesh *mesh)
{
    json_object *data = json_object_new_object();
    json_object *object = json_add_object(data, "mesh");
    json_object *pairs = json_add_array(object, "pairs");
    size_t count = 0;

    fill_mesh(object, mesh);
    for (int is_rest = 0; is_rest < 2 && pairs; is_rest++) {
        for (size_t i = 0; i < mesh->pairs.count && count < PAGE_PAIRS; i++) {
            const struct pair *pair = &mesh->pairs.items[i];

            if ((pair->error || pair->latency.mean > 2 * mesh->usual_ns) != is_rest)
                count += !json_object_array_add(pairs, pair_at((void *)mesh, i));
        }
    }
    html_frame_begin(out);
    return html_frame_data(out, data) ?: html_frame_end(out);
}

int mesh_csv_write(FILE *out, const struct mesh *mesh)
{
    struct csv csv = {.out = out};

    fputs("from,to,error,count,min_ns,p50_ns,p99_ns,max_ns,from_ns,to_ns,fabric_ns,kind,name,"
          "host\r\n",
          out);
    vector_for_each (pair, &mesh->pairs) {
        const struct latency *latency = &pair->latency;
        const uint64_t figures[] = {latency->min, latency->p50, latency->p99, latency->max};
        const struct pair_cause *cause = pair->causes;

        csv_text(&csv, mesh_host_at(mesh, pair, PLACE_FROM));
        csv_text(&csv, mesh_host_at(mesh, pair, PLACE_TO));
        csv_text(&csv, pair->error);
        csv_number(&csv, latency->count);
        for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
            csv_number_if(&csv, latency->count, figures[i]);
        for (int place = 0; place < PLACE_COUNT; place++)
            csv_number_if(&csv, pair_is_traced(pair), pair->typical_ns[place]);
        csv_text(&csv, cause->ns ? kind_name(cause->kind) : NULL);
        csv_text(&csv, cause->name);
        csv_text(&csv, cause->ns ? mesh_host_at(mesh, pair, cause->place) : NULL);
        csv_end_row(&csv);
    }
    return 0;
}
