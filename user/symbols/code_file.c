#include "symbols/code_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/macros.h"
#include "symbols/regular_file.h"

#define MAX_SKIPPED 16

int code_file_open(struct code_file *file, const char *path)
{
    GElf_Ehdr header;

    *file = (struct code_file){.fd = regular_file_open(AT_FDCWD, path, 0)};
    if (file->fd < 0)
        return file->fd;
    file->object = object_new(path, file->fd, AT_FDCWD);
    if (!file->object)
        return -ENOMEM;
    file->image = object_image(file->object);
    if (!file->image || !gelf_getehdr(file->image->elf, &header))
        return -ENOEXEC;
    file->bytes = (const unsigned char *)elf_rawfile(file->image->elf, &file->size);
    file->has_fixed_address = header.e_type == ET_EXEC;
    file->is_go = elf_image_section(file->image, ".go.buildinfo", &(GElf_Shdr){0});
    file->decoder = flow_decoder_new(file->image->machine);
    return !file->bytes ? -ENOEXEC : file->decoder ? 0 : -ENOTSUP;
}

void code_file_close(struct code_file *file)
{
    flow_decoder_free(file->decoder);
    object_free(file->object);
    *file = (struct code_file){0};
}

/* The bytes from the address to the end of its segment, if that has these PF_ flags. */
static const unsigned char *bytes_at(const struct code_file *file, uint64_t address, unsigned flags,
                                     size_t *size)
{
    vector_for_each (segment, &file->image->segments) {
        uint64_t into = address - segment->p_vaddr;
        uint64_t present = MIN(segment->p_filesz, SATURATING_SUB(file->size, segment->p_offset));

        if (into < present && (segment->p_flags & flags) == flags) {
            *size = present - into;
            return file->bytes + segment->p_offset + into;
        }
    }
    *size = 0;
    return NULL;
}

bool code_file_read(const struct code_file *file, uint64_t address, void *out, size_t size)
{
    size_t available = 0;
    const unsigned char *bytes = bytes_at(file, address, 0, &available);

    return bytes && size <= available && memcpy(out, bytes, size);
}

bool code_file_decode(const struct code_file *file, uint64_t address, struct flow *flow)
{
    size_t size = 0;
    const unsigned char *code = bytes_at(file, address, PF_X, &size);

    return code && flow_decode(file->decoder, code, size, address, flow);
}

/* An entry of .eh_frame, in the one encoding that compilers use for these two architectures. */
struct unwind_entry {
    uint32_t length;
    uint32_t common_entry; /* 0: this is one, and covers no code */
    int32_t start;         /* relative to this field */
    uint32_t size;
    uint8_t augmentation_size; /* room for a table of landing pads */
} __attribute__((packed));

/* libdw gives the range of a rule, but not that of the function. */
static bool unwind_extent(const struct code_file *file, uint64_t address, struct extent *extent)
{
    struct unwind_entry entry;
    GElf_Shdr section;

    if (!elf_image_section(file->image, ".eh_frame", &section))
        return false;
    for (uint64_t at = section.sh_addr;
         at - section.sh_addr < section.sh_size && code_file_read(file, at, &entry, sizeof(entry));
         at += sizeof(entry.length) + entry.length) {
        uint64_t start = at + offsetof(struct unwind_entry, start) + (uint64_t)(int64_t)entry.start;

        if (entry.length && entry.common_entry && address - start < entry.size) {
            *extent = (struct extent){start, start + entry.size, entry.augmentation_size != 0};
            return true;
        }
    }
    return false;
}

static bool is_in_plt(const struct code_file *file, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    GElf_Shdr section;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (elf_image_section(file->image, names[i], &section) &&
            address - section.sh_addr < section.sh_size)
            return true;
    return false;
}

bool code_file_extent(const struct code_file *file, uint64_t address, struct extent *extent)
{
    if (is_in_plt(file, address))
        return false;
    struct code_name name = object_name(file->object, address);
    bool has_entry = unwind_extent(file, address, extent);

    if (name.symbol) {
        extent->start = address - name.offset;
        extent->end = extent->start + name.size;
        extent->has_landing_pads = has_entry && extent->has_landing_pads;
    }
    return has_entry || name.symbol;
}

/* Gives the instruction that ends at the address. It stops at anything that may be data. */
static bool decode_up_to(const struct code_file *file, const struct extent *extent,
                         uint64_t address, struct flow *last)
{
    uint64_t at = extent->start;
    bool is_x86 = file->image->machine == EM_X86_64;

    for (; at < address && code_file_decode(file, at, last); at += last->size)
        if (is_x86 && last->relative > at + last->size && last->relative <= address)
            return false;
    return at == address;
}

bool code_file_starts_instruction(const struct code_file *file, const struct extent *extent,
                                  uint64_t address)
{
    return decode_up_to(file, extent, address, &(struct flow){0});
}

bool code_file_follows_call(const struct code_file *file, uint64_t address)
{
    struct extent extent;
    struct flow last = {0};

    return code_file_extent(file, address - 1, &extent) && address < extent.end &&
           decode_up_to(file, &extent, address, &last) && last.kind == FLOW_CALL;
}

bool code_file_probe_point(const struct code_file *file, uint64_t address, struct flow *flow)
{
    for (int i = 0; i < MAX_SKIPPED && code_file_decode(file, address, flow); i++) {
        if (!flow->is_skippable)
            return !flow->is_refused;
        address += flow->size;
    }
    return false;
}

static int find_calls_in(const struct code_file *file, uint64_t start, uint64_t target,
                         struct addresses *found)
{
    bool is_x86 = file->image->machine == EM_X86_64;
    size_t length = is_x86 ? 5 : 4;
    size_t size = 0;
    const unsigned char *code = bytes_at(file, start, PF_X, &size);

    for (size_t at = 0; at + length <= size; at += is_x86 ? 1 : length) {
        uint64_t next = start + at + length;
        uint32_t word = 0;

        if (is_x86 && code[at] != 0xe8)
            continue;
        memcpy(&word, code + at + is_x86, sizeof(word));
        uint32_t wanted = is_x86 ? (uint32_t)(target - next)
                                 : 0x94000000 | ((target - start - at) / 4 & 0x3ffffff);
        if (word == wanted && vector_push(found, next))
            return -ENOMEM;
    }
    return 0;
}

int code_file_find_calls(const struct code_file *file, uint64_t target, struct addresses *found)
{
    vector_for_each (segment, &file->image->segments)
        if (find_calls_in(file, segment->p_vaddr, target, found))
            return -ENOMEM;
    return 0;
}
