/* Telling culprits apart, and their words. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "model/report.h"

/* Of a longer chain, the words show so many threads at each end. */
#define SHOWN_HOPS 2

/* Whether the root is something that the last thread did itself. */
static bool is_own_doing(const struct root *root)
{
    enum kind kind = root->culprit.kind;

    /* Code with a detail, such as a garbage collector's, is the same work in every thread. */
    if (kind == KIND_CODE && root->culprit.detail)
        return false;
    return root->hop->waiter && (kind == KIND_BLOCKED || kind == KIND_CODE ||
                                 kind == KIND_SYSCALL || kind == KIND_FAULT);
}

struct culprit_key culprit_key_of(const struct culprit *culprit)
{
    const struct culprit *root = culprit_root(culprit);
    struct culprit_key key = {culprit->name,   culprit->detail,      root->source,
                              culprit->kind,   culprit->participant, root->self,
                              root->mechanism, .rank = culprit->rank};

    if (culprit->root) {
        key.source = is_own_doing(culprit->root) ? culprit->root->hop->comm : root->source;
        key.root_name = root->name;
        key.root_detail = root->detail;
        key.root_kind = root->kind + 1U;
    }
    return key;
}

bool culprit_same(const struct culprit *a, const struct culprit *b)
{
    if (a->name != b->name || a->kind != b->kind)
        return false;
    const struct culprit_key keys[] = {culprit_key_of(a), culprit_key_of(b)};

    return memcmp(&keys[0], &keys[1], sizeof(keys[0])) == 0;
}

int culprit_compare(const struct culprit *left, const struct culprit *right)
{
    const struct culprit_key a = culprit_key_of(left);
    const struct culprit_key b = culprit_key_of(right);
    const int orders[] = {COMPARE(a.kind, b.kind),
                          text_compare(a.name, b.name),
                          text_compare(a.detail, b.detail),
                          text_compare(a.source, b.source),
                          COMPARE(a.self, b.self),
                          COMPARE(a.participant, b.participant),
                          COMPARE(a.rank, b.rank),
                          COMPARE(a.mechanism, b.mechanism),
                          COMPARE(a.root_kind, b.root_kind),
                          text_compare(a.root_name, b.root_name),
                          text_compare(a.root_detail, b.root_detail)};

    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static void describe_alone(const struct culprit *culprit, char *out, size_t size)
{
    const char *name = culprit->name ? culprit->name : kind_name(culprit->kind);
    const struct kind_info *kind = kind_info(culprit->kind);
    char detail[256] = "";
    char source[128] = "";
    char pid[32] = "";

    if (culprit->detail && !text_equal(name, NAME_SCHEDULER_TICK))
        snprintf(detail, sizeof(detail), kind->runs_detail ? " running %s" : " (%s)",
                 culprit->detail);
    if (culprit->source)
        snprintf(source, sizeof(source), "%s%s", kind->source_words, culprit->source);
    if (culprit->pid && (culprit->source || !culprit->detail))
        snprintf(pid, sizeof(pid), " (pid %u)", culprit->pid);
    snprintf(out, size, "%s%s%s%s%s%s", name, detail, source, pid,
             culprit->sampled ? " (sampled)" : "", culprit->self ? " [whylat itself]" : "");
}

#define append(out, size, ...) snprintf((out) + strlen(out), (size)-strlen(out), __VA_ARGS__)

static void describe_hop(const struct hop *hop, bool with_wait, char *out, size_t size)
{
    if (!hop->waiter) {
        append(out, size, "%s -> ", hop->waits_for ?: "?");
        return;
    }
    append(out, size, "%s", hop->comm ?: "a thread");
    if (hop->tid)
        append(out, size, " (tid %u)", hop->tid);
    append(out, size, with_wait && hop->waits_for ? " in %s -> " : " -> ", hop->waits_for);
}

static void describe_chain(const struct root *root, char *out, size_t size)
{
    const struct culprit *culprit = &root->culprit;
    /* The root of these says what the last thread waited for. */
    bool with_last_wait = kind_info(culprit->kind)->nesting == NESTING_ROOT;
    size_t count = 0;

    for (const struct hop *hop = root->hop; hop; hop = hop->waiter)
        count++;
    out[0] = '\0';
    for (size_t place = 0; place < count; place++) {
        const struct hop *hop = root->hop;

        for (size_t back = count - 1; back > place; back--)
            hop = hop->waiter;
        if (place < SHOWN_HOPS || place + SHOWN_HOPS >= count || count == 2 * SHOWN_HOPS + 1)
            describe_hop(hop, hop != root->hop || with_last_wait, out, size);
        else if (place == SHOWN_HOPS)
            append(out, size, "%zu more threads -> ", count - 2 * SHOWN_HOPS);
    }
    struct culprit shown = *culprit;

    if (culprit->kind == KIND_BLOCKED && count > 1 && root->hop->waits_for) {
        shown.name = root->hop->waits_for;
        shown.detail = NULL;
    }
    if (!text_equal(shown.name, NAME_OWN_CODE))
        append(out, size, "%s ", kind_name(culprit->kind));
    describe_alone(&shown, out + strlen(out), size - strlen(out));
}

char *culprit_describe(const struct culprit *culprit, char *out, size_t size)
{
    size_t used = culprit->rank ? (size_t)snprintf(out, size, "rank %u: ", culprit->rank - 1) : 0;

    used = MIN(used, size - 1);
    if (culprit->root)
        describe_chain(culprit->root, out + used, size - used);
    else
        describe_alone(culprit, out + used, size - used);
    return out;
}
