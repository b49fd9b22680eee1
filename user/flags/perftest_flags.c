#include "flags/perftest_flags.h"

#include <stdbool.h>

#include "base/parse.h"
#include "flags/options.h"

#define FIRST_KEY 0x7000
#define MAX_FLAGS 128

#define ONE_IN_FLIGHT "whylat measures latency, with one message in flight on one queue pair"

/* "x:name" has the short form -x. Without a reason, a flag changes nothing that is measured. */
static const struct group {
    const char *const *names;
    const char *reason;
    bool takes_one; /* the value 1 asks for what happens anyway */
} groups[] = {
    {(const char *const[]){"use_old_post_send", "perform_warm_up", "report_gbits", "cpu_util",
                           "ipv6-addr", NULL},
     .reason = NULL},
    {(const char *const[]){"t:tx-depth", "q:qp", "Q:cq-mod", "l:post_list", "o:outs",
                           "recv_post_list", NULL},
     ONE_IN_FLIGHT "; it takes only 1", true},
    {(const char *const[]){"b:bidirectional", "N:noPeak", "O:dualport", "w:limit_bw",
                           "y:limit_msgrate", "run_infinitely", "report-both", "reversed",
                           "report-per-port", "burst_size", "typical_pkt_size", "rate_limit",
                           "rate_limit_type", "rate_units", "mr_per_qp", "reply_every", NULL},
     .reason = ONE_IN_FLIGHT},
    {(const char *const[]){"B:source_mac", "E:dest_mac", "J:dest_ip", "K:dest_port",
                           "k:source_port", "Z:server", "P:client", "ethertype", "promiscuous",
                           "raw_ipv6", "flows", NULL},
     .reason = "whylat has no raw Ethernet test"},
    {(const char *const[]){"use_cuda", "use_cuda_bus_id", "use_cuda_dmabuf", "use_rocm",
                           "use_neuron", "use_hl", "use_mlu", "use_opencl", "mmap", "mmap-offset",
                           "odp", "use_hugepages", "use-null-mr", "payload_file_path", NULL},
     .reason = "the buffers are always ordinary, pinned host memory"},
    {(const char *const[]){"out_json", "out_json_file", NULL},
     .reason = "--json FILE has all the figures"},
    {(const char *const[]){"W:report-counters", NULL},
     .reason = "the report always shows the port's retry counters"},
    {(const char *const[]){"f:margin", NULL},
     .reason = "the warm-up is always left out of the figures"},
    {(const char *const[]){"z:comm_rdma_cm", "com_rdma_cm", NULL},
     .reason = "-R connects through rdma_cm"},
    {(const char *const[]){"j:source_ip", "bind_source_ip", NULL},
     .reason = "a server takes --listen, and -d and -x choose the RDMA address"},
    {(const char *const[]){"pin_cores", "numa_node", "disable_numa", NULL},
     .reason = "the loop has one CPU to itself, which --cpu chooses"},
    {(const char *const[]){"g:mcg",
                           "M:MGID",
                           "use-srq",
                           "inline_recv",
                           "write_with_imm",
                           "send_with_imm",
                           "use_ooo",
                           "dlid",
                           "force-link",
                           "flow_label",
                           "retry_count",
                           "congest_type",
                           "log_dci_streams",
                           "log_active_dci_streams",
                           "aes_xts",
                           "encrypt_on_tx",
                           "sig_before",
                           "aes_block_size",
                           "kek_path",
                           "credentials_path",
                           "data_enc_keys_number",
                           "data_enc_key_app_path",
                           "dont_xchg_versions",
                           "wait_destroy",
                           "data_validation",
                           NULL},
     .reason = "leave it out"},
};

static struct argp_option flags[MAX_FLAGS + 1];
static const struct group *group_of[MAX_FLAGS];

__attribute__((constructor)) static void list_flags(void)
{
    int count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        for (const char *const *name = groups[i].names; *name && count < MAX_FLAGS; name++) {
            bool has_letter = (*name)[1] == ':';

            flags[count] = (struct argp_option){
                .name = has_letter ? *name + 2 : *name,
                .key = has_letter ? **name : FIRST_KEY + count,
                .arg = groups[i].reason ? "VALUE" : NULL,
                .flags = OPTION_HIDDEN |
                         (groups[i].reason && !groups[i].takes_one ? OPTION_ARG_OPTIONAL : 0),
            };
            group_of[count++] = &groups[i];
        }
    }
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    for (int i = 0; flags[i].name; i++) {
        if (flags[i].key != key)
            continue;
        const char *reason = group_of[i]->reason;
        uint64_t number = 0;

        if (!reason || (group_of[i]->takes_one && !parse_count(value, &number) && number == 1))
            return 0;
        if (key < FIRST_KEY)
            option_error(state, "perftest's -%c (--%s) is not supported: %s", key, flags[i].name,
                         reason);
        option_error(state, "perftest's --%s is not supported: %s", flags[i].name, reason);
    }
    return ARGP_ERR_UNKNOWN;
}

const struct argp perftest_flags_argp = {.options = flags, .parser = parse_flag};
