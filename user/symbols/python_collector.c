#include "symbols/python_collector.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbols/usdt_notes.h"

bool python_collector_holds(const struct python_collector *collector, uint64_t address)
{
    for (size_t i = 0; i < collector->count; i++)
        if (address >= collector->parts[i].start && address < collector->parts[i].end)
            return true;
    return false;
}

static void add_function(struct python_collector *collector, const struct code_file *file,
                         uint64_t address)
{
    if (collector->count < PYTHON_COLLECTOR_PARTS && !python_collector_holds(collector, address))
        collector->count += code_file_extent(file, address, &collector->parts[collector->count]);
}

/* The probe itself lies in the function's cold part, which the compiler has moved away. */
static void add_testers(struct python_collector *collector, const struct code_file *file,
                        uint64_t semaphore)
{
    static const unsigned char compare[] = {0x66, 0x83, 0x3d}; /* cmpw $byte, distance(%rip) */
    const size_t length = sizeof(compare) + sizeof(int32_t) + 1;

    vector_for_each (segment, &file->image->segments) {
        if (!(segment->p_flags & PF_X) || segment->p_offset > file->size ||
            segment->p_filesz > file->size - segment->p_offset)
            continue;
        const unsigned char *code = file->bytes + segment->p_offset;

        for (size_t at = 0; at + length <= segment->p_filesz; at++) {
            int32_t distance = 0;

            if (memcmp(code + at, compare, sizeof(compare)) != 0)
                continue;
            memcpy(&distance, code + at + sizeof(compare), sizeof(distance));
            if (segment->p_vaddr + at + length + (uint64_t)(int64_t)distance == semaphore)
                add_function(collector, file, segment->p_vaddr + at);
        }
    }
}

struct python_collector python_collector_of(struct object *object)
{
    struct python_collector collector = {.count = 0};
    struct usdt_notes notes = {0};
    struct code_file file = {0};
    char path[64];

    if (!strstr(basename(object_path(object)), "python") || !object_has_file(object))
        return collector;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", object_descriptor(object));
    if (!code_file_open(&file, path) && !usdt_notes_read(file.image, &notes)) {
        vector_for_each (note, &notes) {
            if (!text_equal(note->provider, "python") || !text_equal(note->name, "gc__start"))
                continue;
            add_function(&collector, &file, note->address);
            if (file.image->machine == EM_X86_64 && note->semaphore)
                add_testers(&collector, &file, note->semaphore);
        }
    }
    vector_free(&notes);
    code_file_close(&file);
    return collector;
}
