#include "symbols/stack_habits.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "symbols/regular_file.h"

static bool tells_of_unwinding(const char *symbol)
{
    bool is_vector_math = text_starts_with(symbol, "_ZGV");

    return (text_starts_with(symbol, "_Z") && !is_vector_math) ||
           text_starts_with(symbol, "__gxx_personality") || text_equal(symbol, "__cxa_throw") ||
           text_equal(symbol, "_Unwind_RaiseException");
}

static bool has_unwinding_symbol(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *table = elf_getdata(section, NULL);
    GElf_Sym symbol;

    for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
        if (tells_of_unwinding(elf_strptr(elf, header->sh_link, symbol.st_name)))
            return true;
    }
    return false;
}

static enum stack_habit habit_of(Elf *elf)
{
    enum stack_habit habit = STACK_PLAIN;
    size_t names = 0;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &names))
        return habit;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);

        if (text_equal(name, ".go.buildinfo") || text_equal(name, ".gopclntab"))
            return STACK_MOVES;
        if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
            has_unwinding_symbol(elf, section, &header))
            habit = STACK_UNWINDS;
    }
    return habit;
}

enum stack_habit stack_habit_of_file(const char *path)
{
    int file = regular_file_open(AT_FDCWD, path, 0);

    if (file < 0)
        return STACK_PLAIN;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    enum stack_habit habit = elf ? habit_of(elf) : STACK_PLAIN;
    elf_end(elf);
    close(file);
    return habit;
}

bool stack_habit_is_irregular(const char *function)
{
    static const char *const names[] = {
        "_start",  "setjmp", "_setjmp",  "__sigsetjmp", "vfork",      "__vfork",     "clone",
        "__clone", "clone3", "__clone3", "getcontext",  "setcontext", "swapcontext",
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (text_equal(function, names[i]))
            return true;
    }
    return false;
}
