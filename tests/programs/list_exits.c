/* Prints, for each function of an ELF file: start, size, whether complete, entry, returns, jumps.
 */
#include <inttypes.h>
#include <stdio.h>

#include "symbols/function_exits.h"

static void print_list(const struct addresses *list)
{
    putchar(';');
    vector_for_each (address, list)
        printf(" %" PRIu64, *address);
}

static int list_function(void *file, const char *name, const GElf_Sym *symbol)
{
    struct function_exits exits = {0};

    if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC &&
        function_exits_find(file, symbol->st_value, &exits) == 0) {
        printf("%s; %" PRIu64 " %" PRIu64 " %d %" PRIu64, name, symbol->st_value, symbol->st_size,
               !exits.is_incomplete, exits.entry.address);
        print_list(&exits.returns);
        print_list(&exits.jumps);
        putchar('\n');
    }
    function_exits_free(&exits);
    return 0;
}

int main(int argc, char **argv)
{
    struct code_file file;

    return argc != 2 || code_file_open(&file, argv[1]) ||
           elf_image_each_symbol(file.image, list_function, &file);
}
