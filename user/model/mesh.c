#include "model/mesh.h"

const char *suspect_kind_name(enum suspect_kind kind)
{
    static const char *const names[] = {[SUSPECT_UNREACHABLE] = "unreachable",
                                        [SUSPECT_PORT] = "port",
                                        [SUSPECT_LINK] = "link",
                                        [SUSPECT_HOST] = "host"};

    return names[kind];
}

const char *mesh_host_at(const struct mesh *mesh, const struct pair *pair, enum pair_place place)
{
    return place == PLACE_FABRIC
               ? NULL
               : mesh->hosts.items[place == PLACE_FROM ? pair->from : pair->to].name;
}

void mesh_free(struct mesh *mesh)
{
    vector_free(&mesh->hosts);
    vector_free(&mesh->pairs);
    vector_free(&mesh->suspects);
    names_free(mesh->names);
}
