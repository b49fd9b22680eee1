#include "symbols/function_lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf_image.h"
#include "symbols/regular_file.h"

struct lookup {
    const struct elf_image *image;
    const char *wanted;
    struct function_sites *sites;
    size_t first_site;
    bool is_indirect;
};

/* After the name come parameters, template arguments, an ABI tag or a clone's suffix. */
static bool ends_name(const char *rest)
{
    if (*rest == '(' || *rest == '<')
        return !strstr(rest, ")::") && !text_starts_with(strrchr(rest, '>'), ">::") &&
               !strstr(rest, "::{lambda");
    return !*rest || *rest == '[' || text_starts_with(rest, " [clone") ||
           text_equal(rest, " const");
}

/* Only a match outside all brackets counts: the others are in a parameter's type. */
static bool matches_demangled(const char *shown, const char *wanted)
{
    size_t length = strlen(wanted);
    int depth = 0;

    if (strstr(shown, "thunk to "))
        return false;
    for (const char *at = shown; *at; at++) {
        bool starts_name = at == shown || at[-1] == ':' || at[-1] == ' ';

        if (depth == 0 && starts_name && strncmp(at, wanted, length) == 0 && ends_name(at + length))
            return true;
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return false;
}

static bool matches_raw(const char *symbol, const char *wanted)
{
    size_t length = strlen(wanted);

    return strncmp(symbol, wanted, length) == 0 && strchr("@.", symbol[length]);
}

static int add_site(struct lookup *lookup, uint64_t address, const char *name)
{
    struct function_site site = {0};

    if (!elf_image_offset_of(lookup->image, address, &site.file_offset))
        return 0;
    for (size_t i = lookup->first_site; i < lookup->sites->list.count; i++)
        if (lookup->sites->list.items[i].file_offset == site.file_offset)
            return 0;
    text_copy(site.name, sizeof(site.name), name);
    return vector_push(&lookup->sites->list, site);
}

static int consider(void *context, const char *name, const GElf_Sym *symbol)
{
    struct lookup *lookup = context;
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_match = matches_raw(name, lookup->wanted);
    bool is_fragment = strstr(name, ".cold") || strstr(name, ".part");

    if ((type != STT_FUNC && type != STT_GNU_IFUNC) ||
        (is_fragment && !text_equal(name, lookup->wanted)) ||
        (!is_match && !text_starts_with(name, "_Z")))
        return 0;
    char *shown = demangle(name);
    if (!shown)
        return -ENOMEM;
    is_match = is_match || matches_demangled(shown, lookup->wanted);
    lookup->is_indirect |= is_match && type == STT_GNU_IFUNC;
    int error = is_match ? add_site(lookup, symbol->st_value, shown) : 0;
    free(shown);
    return error;
}

int function_lookup(const char *path, const char *name, struct function_sites *sites)
{
    struct elf_image image;
    struct lookup lookup = {&image, name, sites, sites->list.count, false};
    int fd = regular_file_open(AT_FDCWD, path, 0);

    if (fd < 0)
        return fd;
    int error = elf_image_open(&image, fd, path, AT_FDCWD);
    if (!error && *name)
        error = elf_image_each_symbol(&image, consider, &lookup);
    elf_image_close(&image);
    close(fd);
    /* A plain function of the same name is an old version, which no new program calls. */
    if (!error && lookup.is_indirect)
        error = -ENOTSUP;
    if (error)
        sites->list.count = lookup.first_site;
    return error ?: sites->list.count > lookup.first_site ? 0 : -ESRCH;
}
