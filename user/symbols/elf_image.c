#include "symbols/elf_image.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/go_functions.h"

static int find_debug_file(Dwfl_Module *module, void **user_data, const char *name UNUSED,
                           Dwarf_Addr base UNUSED, const char *file_name UNUSED, const char *link,
                           GElf_Word link_checksum, char **found_name UNUSED)
{
    const struct elf_image *image = *user_data;
    struct debug_search search = {
        .root = image->root, .path = image->path, .link = link, .link_checksum = link_checksum};
    GElf_Addr note_address = 0;
    Dwarf_Addr dwarf_bias = 0;

    /* With DWARF in hand, the call is for a dwz supplement, which libdw finds by itself. */
    dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    if (dwarf_bias != (Dwarf_Addr)-1)
        return -1;
    int length = dwfl_module_build_id(module, &search.build_id, &note_address);
    search.build_id_length = (size_t)MAX(length, 0);
    return debug_file_open(&search);
}

static int read_segments(struct elf_image *image)
{
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!image->elf || !gelf_getehdr(image->elf, &header))
        return -ENOEXEC;
    image->machine = header.e_machine;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && vector_push(&image->segments, segment))
            return -ENOMEM;
    return image->segments.count ? 0 : -ENOEXEC;
}

int elf_image_open(struct elf_image *image, int fd, const char *path, int root)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    void **user_data = NULL;
    Dwarf_Addr bias = 0;

    *image = (struct elf_image){.session = dwfl_begin(&callbacks), .path = path, .root = root};
    int copy = image->session ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return -ENOMEM;
    image->module = dwfl_report_elf(image->session, path, path, copy, 0, true);
    dwfl_report_end(image->session, NULL, NULL);
    if (!image->module) {
        close(copy);
        return -ENOEXEC;
    }
    dwfl_module_info(image->module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
    *user_data = image;
    image->elf = dwfl_module_getelf(image->module, &bias);
    return read_segments(image);
}

void elf_image_close(struct elf_image *image)
{
    dwfl_end(image->session);
    vector_free(&image->segments);
    *image = (struct elf_image){0};
}

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    vector_for_each (segment, &image->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset)
{
    vector_for_each (segment, &image->segments) {
        if (address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

bool elf_image_holds(const struct elf_image *image, uint64_t address)
{
    vector_for_each (segment, &image->segments)
        if (address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
    size_t names = 0;

    if (elf_getshdrstrndx(image->elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header) &&
            text_equal(elf_strptr(image->elf, names, header->sh_name), name))
            return section;
    return NULL;
}

int elf_image_each_library(const struct elf_image *image,
                           int (*visit)(void *context, const char *name), void *context)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_image_section(image, ".dynamic", &header), NULL);
    GElf_Dyn entry;
    int error = 0;

    for (int i = 0; data && !error && gelf_getdyn(data, i, &entry); i++) {
        const char *name = entry.d_tag == DT_NEEDED
                               ? elf_strptr(image->elf, header.sh_link, entry.d_un.d_val)
                               : NULL;

        error = name ? visit(context, name) : 0;
    }
    return error;
}

static int each_go_function(const struct elf_image *image,
                            int (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                            void *context)
{
    GElf_Shdr header;
    const Elf_Data *table =
        elf_getdata(elf_image_section(image, ".gopclntab", &header)
                        ?: elf_image_section(image, ".data.rel.ro.gopclntab", &header),
                    NULL);

    if (!table || !table->d_buf || elf_image_section(image, ".symtab", &header) ||
        !elf_image_section(image, ".text", &header))
        return 0;
    return go_functions_each(table->d_buf, table->d_size, header.sh_addr, visit, context);
}

int elf_image_each_symbol(const struct elf_image *image,
                          int (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                          void *context)
{
    int count = dwfl_module_getsymtab(image->module);
    int error = each_go_function(image, visit, context);

    for (int i = 1; i < count && !error; i++) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        GElf_Word section = 0;
        const char *name =
            dwfl_module_getsym_info(image->module, i, &symbol, &address, &section, NULL, NULL);

        if (name && *name && section != SHN_UNDEF && section != SHN_ABS &&
            section != (GElf_Word)-1) {
            symbol.st_value = address;
            error = visit(context, name, &symbol);
        }
    }
    return error;
}
