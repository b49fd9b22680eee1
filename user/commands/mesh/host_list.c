#include "commands/mesh/host_list.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
#define MOST_DIGITS 9

struct expansion {
    struct host_list *list;
    struct failure *failure;
    const char *item;
    const char *end;
};

static int refuse(const struct expansion *expansion, const char *why)
{
    return failure_set(expansion->failure, -EINVAL,
                       "'%.*s' is no host list: %s; write it as node[01-16,20],login",
                       (int)MIN(expansion->end - expansion->item, 200), expansion->item, why);
}

static int add_host(const struct expansion *expansion, char *name)
{
    char *colon = strrchr(name, ':');
    char *bracket = strrchr(name, ']');
    struct listed_host host = {.port = 0};
    char *rest = NULL;

    if (colon && (bracket ? colon > bracket : colon == strchr(name, ':'))) {
        unsigned long port = strtoul(colon + 1, &rest, 10);

        if (!isdigit((unsigned char)colon[1]) || *rest || !port || port > UINT16_MAX)
            return refuse(expansion, "a port is a number from 1 to 65535");
        host.port = (uint16_t)port;
        *colon = '\0';
    }
    snprintf(host.name, sizeof(host.name), "%.*s",
             bracket && *name == '[' ? (int)(bracket - name) - 1 : HOST_NAME_BYTES - 1,
             name + (bracket && *name == '['));
    if (!host.name[0])
        return refuse(expansion, "a name is empty");
    if (expansion->list->count == HOST_LIST_MOST)
        return failure_set(expansion->failure, -E2BIG, "a mesh takes at most %d hosts",
                           HOST_LIST_MOST);
    return failure_check(expansion->failure, vector_push(expansion->list, host), "list the hosts");
}

/* Returns the number of digits. */
static int read_number(const char **text, unsigned long *number)
{
    *text += strspn(*text, " ");
    size_t digits = strspn(*text, "0123456789");

    *number = digits && digits <= MOST_DIGITS ? strtoul(*text, NULL, 10) : 0;
    *text += digits;
    *text += strspn(*text, " ");
    return digits <= MOST_DIGITS ? (int)digits : 0;
}

/* `name` holds the `used` bytes that the text before `from` has given. */
static int expand(const struct expansion *expansion, const char *from, char *name, size_t used)
{
    const char *open = memchr(from, '[', (size_t)(expansion->end - from));
    const char *close = open ? memchr(open, ']', (size_t)(expansion->end - open)) : NULL;
    bool is_address = close && memchr(open, ':', (size_t)(close - open));
    size_t plain = (size_t)((open && !is_address ? open : expansion->end) - from);
    int error = 0;

    if (used + plain + MOST_DIGITS >= HOST_NAME_BYTES)
        return refuse(expansion, "a name is too long");
    if ((open && !close) || (!is_address && memchr(from, ']', plain)))
        return refuse(expansion, "its brackets do not match");
    memcpy(name + used, from, plain);
    used += plain;
    name[used] = '\0';
    if (!open || is_address)
        return add_host(expansion, name);
    for (const char *next = open; next != close && !error;) {
        unsigned long first = 0;

        next++;
        int width = read_number(&next, &first);
        unsigned long last = first;

        if (*next == '-' && (next++, !read_number(&next, &last)))
            width = 0;
        if (!width || last < first || (*next != ',' && next != close))
            return refuse(expansion, "brackets hold numbers and rising ranges");
        for (; first <= last && !error; first++)
            error = expand(
                expansion, close + 1, name,
                used + (size_t)snprintf(name + used, MOST_DIGITS + 1, "%0*lu", width, first));
    }
    return error;
}

int host_list_parse(struct host_list *list, const char *text, struct failure *failure)
{
    char name[HOST_NAME_BYTES];
    int error = 0;

    while (!error && *(text += strspn(text, SEPARATORS))) {
        struct expansion expansion = {list, failure, text, text};

        for (bool inside = false; *text && (inside || !strchr(SEPARATORS, *text)); text++)
            inside = *text == '[' || (inside && *text != ']');
        expansion.end = text;
        error = expand(&expansion, expansion.item, name, 0);
    }
    return error;
}
