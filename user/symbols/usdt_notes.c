#include "symbols/usdt_notes.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define NOTE_TYPE 3

/* Three addresses, then three strings. `base` is where .stapsdt.base lies now, after prelink. */
static bool parse_note(const char *bytes, size_t size, uint64_t base, struct usdt_note *note)
{
    const char **strings[] = {&note->provider, &note->name, &note->arguments};
    uint64_t addresses[3];
    size_t at = sizeof(addresses);

    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        if (at >= size || !memchr(bytes + at, 0, size - at))
            return false;
        *strings[i] = bytes + at;
        at += strlen(bytes + at) + 1;
    }
    memcpy(addresses, bytes, sizeof(addresses));
    uint64_t shift = base && addresses[1] ? base - addresses[1] : 0;
    note->address = addresses[0] + shift;
    note->semaphore = addresses[2] ? addresses[2] + shift : 0;
    return true;
}

int usdt_notes_read(const struct elf_image *image, struct usdt_notes *notes)
{
    GElf_Shdr section;
    uint64_t base = elf_image_section(image, ".stapsdt.base", &section) ? section.sh_addr : 0;
    Elf_Data *data = elf_getdata(elf_image_section(image, ".note.stapsdt", &section), NULL);
    size_t name = 0;
    size_t body = 0;
    GElf_Nhdr header;

    for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &name, &body));) {
        struct usdt_note note;

        if (header.n_type == NOTE_TYPE &&
            parse_note((const char *)data->d_buf + body, header.n_descsz, base, &note) &&
            vector_push(notes, note))
            return -ENOMEM;
    }
    return 0;
}

static int x86_register(const char *name)
{
    /* In the order of struct pt_regs, each with the names of its lower parts. */
    static const char *const names[] = {
        " r15 r15d r15w r15b ", " r14 r14d r14w r14b ", " r13 r13d r13w r13b ",
        " r12 r12d r12w r12b ", " rbp ebp bp bpl ",     " rbx ebx bx bl ",
        " r11 r11d r11w r11b ", " r10 r10d r10w r10b ", " r9 r9d r9w r9b ",
        " r8 r8d r8w r8b ",     " rax eax ax al ",      " rcx ecx cx cl ",
        " rdx edx dx dl ",      " rsi esi si sil ",     " rdi edi di dil ",
        [19] = " rsp esp sp ",
    };
    char word[8] = " ";
    size_t length = strlen(name);

    if (length + 3 > sizeof(word))
        return -ENOTSUP;
    memcpy(word + 1, name, length + 1);
    word[length + 1] = ' ';
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i] && strstr(names[i], word))
            return (int)(i * sizeof(uint64_t));
    return -ENOTSUP;
}

static int arm64_register(const char *name)
{
    char *rest = NULL;

    if (text_equal(name, "sp"))
        return 31 * sizeof(uint64_t);
    if (*name != 'x' && *name != 'w')
        return -ENOTSUP;
    unsigned long number = strtoul(name + 1, &rest, 10);
    return rest > name + 1 && !*rest && number < 31 ? (int)(number * sizeof(uint64_t)) : -ENOTSUP;
}

/* "$5", "%rdi", "-8(%rbp)"; on arm64 "5", "x0", "[sp, 16]". Returns the register's offset. */
static int parse_place(char *text, struct usdt_argument *argument)
{
    char *rest = NULL;

    argument->offset = strtoll(text + (*text == '$'), &rest, 0);
    if (!*rest && rest > text)
        return 0;
    char *last = text + SATURATING_SUB(strlen(text), 1);
    argument->place = *last == ')' || *last == ']' ? USDT_MEMORY : USDT_REGISTER;
    if (argument->place == USDT_REGISTER)
        return *text == '%' ? x86_register(text + 1) : arm64_register(text);
    *last = '\0';
    if (*text != '[')
        return text_starts_with(rest, "(%") ? x86_register(rest + 2) : -ENOTSUP;
    rest = strchrnul(text, ',');
    if (*rest) {
        *rest = '\0';
        argument->offset = strtoll(rest + 1 + strspn(rest + 1, " #"), &rest, 0);
    }
    return *rest ? -ENOTSUP : arm64_register(text + 1);
}

/* A space inside brackets does not end an argument. */
static size_t length_of_first(const char *arguments)
{
    size_t length = strcspn(arguments, " [");

    if (arguments[length] == '[')
        length += strcspn(arguments + length, "]");
    return length + strcspn(arguments + length, " ");
}

int usdt_argument_parse(const char *arguments, unsigned index, struct usdt_argument *argument)
{
    char text[64];
    char *rest = NULL;

    for (; index > 0 && *arguments; index--) {
        arguments += length_of_first(arguments);
        arguments += strspn(arguments, " ");
    }
    size_t length = length_of_first(arguments);
    if (!length || length >= sizeof(text))
        return length ? -ENOTSUP : -ERANGE;
    text_copy(text, length + 1, arguments);
    long size = strtol(text, &rest, 10);
    if (*rest != '@' || size < -8 || size > 8 || __builtin_popcountl(labs(size)) != 1)
        return -ENOTSUP;
    *argument = (struct usdt_argument){.place = USDT_CONSTANT, .size = (int)size};
    argument->register_offset = parse_place(rest + 1, argument);
    return MIN(argument->register_offset, 0);
}
