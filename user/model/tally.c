#include "model/tally.h"

#include "base/macros.h"
#include "base/text.h"

const char *tally_class_name(enum tally_class class)
{
    static const char *const names[TALLY_CLASS_COUNT] = {
        "timer", "irq", "ipi", "nmi", "softirq", "syscall", "fault", "switch", "trap", "meter"};

    return names[class];
}

static void accumulate(struct tally_entry *sum, const struct tally_entry *entry)
{
    sum->count += entry->count;
    sum->user += entry->user;
    sum->ns += entry->ns;
}

int tally_add(struct tally *tally, const struct tally_entry *entry)
{
    vector_for_each (known, &tally->entries) {
        if (known->name == entry->name && known->class == entry->class) {
            accumulate(known, entry);
            return 0;
        }
    }
    return vector_push(&tally->entries, *entry);
}

struct tally_entry tally_sum(const struct tally *tally, unsigned classes)
{
    struct tally_entry sum = {0};

    vector_for_each (entry, &tally->entries)
        if (classes & TALLY_ONLY(entry->class))
            accumulate(&sum, entry);
    return sum;
}

uint64_t tally_count_of(const struct tally *tally, enum tally_class class, const char *name)
{
    vector_for_each (entry, &tally->entries)
        if (entry->class == class && text_equal(entry->name, name))
            return entry->count;
    return 0;
}

const struct tally_entry *tally_largest(const struct tally *tally, unsigned classes)
{
    const struct tally_entry *largest = NULL;

    vector_for_each (entry, &tally->entries)
        if (classes & TALLY_ONLY(entry->class) && (!largest || entry->count > largest->count))
            largest = entry;
    return largest;
}

static int compare_entries(const void *left, const void *right)
{
    const struct tally_entry *a = left;
    const struct tally_entry *b = right;
    int order = COMPARE(MAX(a->class, TALLY_NMI), MAX(b->class, TALLY_NMI));

    if (!order)
        order = COMPARE(b->count, a->count);
    if (!order)
        order = text_compare(a->name, b->name);
    return order ? order : COMPARE(a->class, b->class);
}

void tally_sort(struct tally *tally)
{
    vector_sort(&tally->entries, compare_entries);
}

void tally_free(struct tally *tally)
{
    vector_free(&tally->entries);
}
