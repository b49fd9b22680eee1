#include "symbols/function_lookup.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"

struct lookup {
    const struct code_file *file;
    const char *wanted;
    struct addresses plain;
    struct addresses resolvers; /* of IFUNCs */
};

/* After the name come parameters, template arguments, an ABI tag or a clone's suffix. */
static bool ends_name(const char *rest)
{
    if (*rest == '(' || *rest == '<')
        return !strstr(rest, ")::") && !text_starts_with(strrchr(rest, '>'), ">::") &&
               !strstr(rest, "::{lambda");
    if (text_starts_with(rest, "::h")) /* Rust's hash */
        return strlen(rest + 3) == 16 && strspn(rest + 3, "0123456789abcdef") == 16;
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

/* Rust's v0 mangling spells a path from the outside in, and each name after its length. */
static bool matches_rust(const char *symbol, const char *wanted)
{
    for (;; wanted += strspn(wanted, ":")) {
        size_t length = strcspn(wanted, ":");
        char part[256];

        snprintf(part, sizeof(part), "%zu%s%.*s", length, *wanted == '_' ? "_" : "", (int)length,
                 wanted);
        symbol = strstr(symbol, part);
        if (!symbol)
            return false;
        symbol += strlen(part);
        wanted += length;
        if (!*wanted) /* a digit starts a name inside it */
            return !isdigit((unsigned char)*symbol);
    }
}

/* In Go, a dot starts a closure's name, and a bracket the types of a generic function. */
static bool matches_raw(const struct lookup *lookup, const char *symbol)
{
    size_t length = strlen(lookup->wanted);

    return strncmp(symbol, lookup->wanted, length) == 0 &&
           strchr(lookup->file->is_go ? "@[" : "@.", symbol[length]);
}

static int add_once(struct addresses *list, uint64_t address)
{
    vector_for_each (known, list)
        if (*known == address)
            return 0;
    return vector_push(list, address);
}

static int consider(void *context, const char *name, const GElf_Sym *symbol)
{
    struct lookup *lookup = context;
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_match = matches_raw(lookup, name) ||
                    (text_starts_with(name, "_R") && matches_rust(name, lookup->wanted));
    bool is_fragment = strstr(name, ".cold") || strstr(name, ".part");

    if ((type != STT_FUNC && type != STT_GNU_IFUNC) ||
        (is_fragment && !text_equal(name, lookup->wanted)))
        return 0;
    if (!is_match && text_starts_with(name, "_Z")) {
        char *shown = demangle(name);

        if (!shown)
            return -ENOMEM;
        is_match = matches_demangled(shown, lookup->wanted);
        free(shown);
    }
    return is_match
               ? add_once(type == STT_FUNC ? &lookup->plain : &lookup->resolvers, symbol->st_value)
               : 0;
}

/* Where whylat has loaded the same library, the same CPU has led to the same pick. */
static uint64_t own_pick(const struct code_file *file, const char *name)
{
    struct link_map *map = NULL;
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return 0;
    void *pick = dlinfo(library, RTLD_DI_LINKMAP, &map) ? NULL : dlsym(library, name);
    dlclose(library);
    return pick ? (uintptr_t)pick - map->l_addr : 0;
}

static bool starts_function(const struct code_file *file, uint64_t address)
{
    struct extent extent;

    return code_file_decode(file, address, &(struct flow){0}) &&
           code_file_extent(file, address, &extent) && extent.start == address;
}

/* Else all functions whose address the resolver takes. */
static int add_picks(const struct lookup *lookup, uint64_t resolver, struct addresses *found)
{
    const struct code_file *file = lookup->file;
    uint64_t pick = own_pick(file, lookup->wanted);
    struct extent extent = {0};
    struct flow flow;
    int error = 0;

    if (pick)
        return starts_function(file, pick) ? add_once(found, pick) : 0;
    code_file_extent(file, resolver, &extent);
    for (uint64_t at = resolver; at < extent.end && !error && code_file_decode(file, at, &flow);
         at += flow.size) {
        pick = flow.relative ?: file->has_fixed_address ? flow.absolute : 0;
        if (pick && starts_function(file, pick))
            error = add_once(found, pick);
    }
    return error;
}

int function_lookup(const struct code_file *file, const char *name, struct addresses *found)
{
    struct lookup lookup = {.file = file, .wanted = name};
    size_t known = found->count;
    int error = *name ? elf_image_each_symbol(file->image, consider, &lookup) : 0;
    int none = lookup.resolvers.count ? -ENOTSUP : -ESRCH;

    vector_for_each (resolver, &lookup.resolvers)
        error = error ?: add_picks(&lookup, *resolver, found);
    /* Beside an IFUNC, a plain function is an old version, which no new program calls. */
    for (size_t i = 0; i < lookup.plain.count && !lookup.resolvers.count && !error; i++)
        error = add_once(found, lookup.plain.items[i]);
    vector_free(&lookup.plain);
    vector_free(&lookup.resolvers);
    return error ?: found->count > known ? 0 : none;
}
