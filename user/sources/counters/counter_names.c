/* Names for the keys of the counter's tables. */
#include <bpf/bpf.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "host/small_file.h"
#include "host/syscall_names.h"
#include "sources/counters/counter_internal.h"

#define DESCRIBE_VECTOR(name, kind, row) {#name, row, "enter_" #name, TALLY_##kind},

static const struct {
    const char *name;
    const char *row;
    const char *program;
    uint8_t class;
} vectors[] = {COUNT_VECTORS(DESCRIBE_VECTOR)};

static struct count_label label_of(const struct counter_session *counter, uint32_t tag)
{
    struct count_label label = {""};

    bpf_map_lookup_elem(bpf_map__fd(counter->skeleton->maps.labels), &tag, &label);
    return label;
}

static struct event_name name_line(struct counter_session *counter, const struct count_key *key)
{
    struct count_label label = label_of(counter, key->tag);
    char handlers[256];

    if (!label.text[0])
        return (struct event_name){names_format(counter->names, "irq_%u", id_of(key)), TALLY_IRQ};
    /* Nothing tells which device of a shared line raised it, so it bears all of their names. */
    small_file_text(handlers, sizeof(handlers), "/sys/kernel/irq/%u/actions", id_of(key));
    bool is_shared = strchr(handlers, ',') && strstr(handlers, label.text);
    return (struct event_name){names_intern(counter->names, is_shared ? handlers : label.text),
                               text_equal(label.text, "arch_timer") ? TALLY_TIMER : TALLY_IRQ};
}

static const char *name_arm_ipi(struct counter_session *counter, uint32_t tag)
{
    static const char *const like_x86[][2] = {{"Rescheduling interrupts", "reschedule"},
                                              {"Function call interrupts", "call_function"},
                                              {"IRQ work interrupts", "irq_work"},
                                              {"", "ipi"}};
    struct count_label label = label_of(counter, tag);

    for (size_t i = 0; i < ARRAY_SIZE(like_x86); i++)
        if (text_equal(label.text, like_x86[i][0]))
            return like_x86[i][1];
    return names_intern(counter->names, label.text);
}

static const char *name_trap(uint32_t signal, uint32_t code)
{
    switch (signal) {
    case SIGILL:
        return "illegal_instruction";
    case SIGTRAP:
        return code == SI_KERNEL || code == TRAP_BRKPT ? "breakpoint" : "debug";
    case SIGFPE:
        return code == FPE_INTDIV ? "divide_error" : "floating_point";
    case SIGSEGV:
        return "general_protection";
    case SIGBUS:
        return code == BUS_ADRALN ? "alignment" : "segment";
    default:
        return "vsyscall";
    }
}

static struct event_name make_name(struct counter_session *counter, const struct count_key *key)
{
    static const char *const softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    static const char *const meters[COUNT_METERS] = {TALLY_CPU_NS, TALLY_INSTRUCTIONS,
                                                     TALLY_CYCLES};
    uint32_t id = id_of(key);
    char text[SYSCALL_NAME_SIZE];

    switch (group_of(key)) {
    case COUNT_VECTOR:
        return (struct event_name){vectors[id].name, vectors[id].class};
    case COUNT_LINE:
        return name_line(counter, key);
    case COUNT_ARM_IPI:
        return (struct event_name){name_arm_ipi(counter, key->tag), TALLY_IPI};
    case COUNT_NMI:
        return (struct event_name){"nmi", TALLY_NMI};
    case COUNT_SOFTIRQ:
        return (struct event_name){id < ARRAY_SIZE(softirqs) ? softirqs[id] : "other",
                                   TALLY_SOFTIRQ};
    case COUNT_SYSCALL:
        syscall_name((int)id, key->tag, text, sizeof(text));
        return (struct event_name){
            id == COUNT_ID_LIMIT ? "invalid" : names_intern(counter->names, text), TALLY_SYSCALL};
    case COUNT_FAULT:
        return (struct event_name){"page_fault", TALLY_FAULT};
    case COUNT_SWITCH:
        return (struct event_name){id == COUNT_VOLUNTARY ? TALLY_VOLUNTARY : TALLY_INVOLUNTARY,
                                   TALLY_SWITCH};
    case COUNT_TRAP:
        return (struct event_name){name_trap(id, key->tag), TALLY_TRAP};
    default:
        return (struct event_name){meters[id % COUNT_METERS], TALLY_METER};
    }
}

struct event_name counter_name_of(struct counter_session *counter, const struct count_key *key)
{
    struct event_name *name =
        map_insert(&counter->event_names, &(struct count_key){0, key->what, key->tag});

    if (name && !name->text)
        *name = make_name(counter, key);
    return name ? *name : (struct event_name){0};
}

const char *counter_row_of(struct counter_session *counter, const struct count_key *key)
{
    switch (group_of(key)) {
    case COUNT_VECTOR:
        return vectors[id_of(key)].row;
    case COUNT_LINE:
        return names_format(counter->names, "%u", id_of(key));
    case COUNT_ARM_IPI:
        return names_intern(counter->names, label_of(counter, key->tag).text);
    default:
        return "NMI";
    }
}

static bool is_loaded(const struct counter_session *counter, const char *name)
{
    const struct bpf_program *program =
        bpf_object__find_program_by_name(counter->skeleton->obj, name);

    return program && bpf_program__autoload(program);
}

bool counter_traces_row(const struct counter_session *counter, const char *row)
{
    if (text_equal(row, "NMI"))
        return is_loaded(counter, "after_nmi_handler");
    if (text_starts_with(row, "IPI"))
        return is_loaded(counter, "enter_ipi");
    for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
        if (text_equal(row, vectors[i].row))
            return is_loaded(counter, vectors[i].program);
    return row[0] >= '0' && row[0] <= '9';
}
