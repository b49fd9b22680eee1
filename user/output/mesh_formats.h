/* A mesh in each format. Those that return int give 0 or a negative errno. */
#pragma once

#include <stdio.h>

#include "model/mesh.h"

void mesh_text_write(FILE *out, const struct mesh *mesh, bool in_full);
int mesh_json_write(FILE *out, const struct mesh *mesh);
int mesh_csv_write(FILE *out, const struct mesh *mesh);
int mesh_html_write(FILE *out, const struct mesh *mesh);
