#include "sources/probes/probe_sites.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"

int probe_sites_file(struct probe_sites *sites, const char *path, struct probe_file **file)
{
    struct stat status;

    if (stat(path, &status))
        return -errno;
    vector_for_each (known, &sites->files) {
        *file = *known;
        if ((*file)->status.st_dev == status.st_dev && (*file)->status.st_ino == status.st_ino)
            return 0;
    }
    struct probe_file *made = calloc(1, sizeof(*made));
    if (!made)
        return -ENOMEM;
    int error = code_file_open(&made->code, path) ?: vector_push(&sites->files, made);
    if (error) {
        code_file_close(&made->code);
        free(made);
        return error;
    }
    made->status = status;
    if (!text_starts_with(path, "/proc/") || readlink(path, made->name, PATH_MAX - 1) < 0)
        text_copy(made->name, PATH_MAX, path);
    *file = made;
    return 0;
}

int probe_sites_at(struct probe_sites *sites, struct probe_file *file, uint64_t address,
                   struct probe_site **site)
{
    struct probe_place place = {.file = file->code.fd};
    struct flow flow;

    vector_for_each (known, &sites->list) {
        *site = *known;
        if ((*site)->file == file && (*site)->address == address)
            return 0;
    }
    if (sites->list.count == CALLS_MAX_SITES)
        return -E2BIG;
    if (!code_file_decode(&file->code, address, &flow) || flow.is_refused ||
        !elf_image_offset_of(file->code.image, address, &place.offset))
        return -EILSEQ;
    struct probe_site *made = malloc(sizeof(*made));
    if (!made || vector_push(&sites->list, made)) {
        free(made);
        return -ENOMEM;
    }
    *made = (struct probe_site){.file = file,
                                .place = place,
                                .plan.is_go = file->code.is_go,
                                .address = address,
                                .number = (uint32_t)sites->list.count - 1,
                                .is_emulated = flow.is_emulated};
    *site = made;
    return 0;
}

int probe_sites_after_call(struct probe_sites *sites, struct probe_file *file, uint64_t address,
                           struct probe_site **site)
{
    struct flow flow;

    if (!code_file_follows_call(&file->code, address) ||
        !code_file_probe_point(&file->code, address, &flow))
        return -EILSEQ;
    int error = probe_sites_at(sites, file, flow.address, site);
    if (!error)
        (*site)->roles.is_return_site = true;
    return error;
}

void probe_sites_free(struct probe_sites *sites)
{
    vector_for_each (site, &sites->list)
        free(*site);
    vector_for_each (file, &sites->files) {
        code_file_close(&(*file)->code);
        free(*file);
    }
    vector_free(&sites->list);
    vector_free(&sites->files);
}
