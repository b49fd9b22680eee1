/*
 * Reads a recording into every format. An input without the file's magic is a block of events, and
 * gets valid headers: no mutation would otherwise pass the checksums.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "commands/diff/diff.h"
#include "commands/report/replay.h"
#include "store/chunk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_recording(int fd, const uint8_t *data, size_t size)
{
    if (size >= RECORDING_MAGIC_SIZE && memcmp(data, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) == 0) {
        if (write(fd, data, size) < 0)
            abort();
        return;
    }
    struct chunk_writer *writer = chunk_writer_new(fd);
    if (chunk_writer_add(writer, &(struct event_block){.bytes = data, .size = size}) ||
        chunk_writer_end(writer))
        abort();
    chunk_writer_free(writer);
}

static void read_every_way(char *path)
{
    struct replay_options options = {.recording.salvage = true, .outputs.all_causes = true};
    const char **paths = options.outputs.paths;

    paths[OUTPUT_JSON] = paths[OUTPUT_CSV] = "/dev/null";
    diff_recordings(&(struct diff_options){
        {path, path}, .outputs = options.outputs, .recording = options.recording});
    replay_ranking((char *[]){path, path}, 2, &options);
    replay_info(path, &options.recording);
    paths[OUTPUT_HTML] = "/dev/null";
    if (replay_report(&path, 1, &options))
        return;

    /* A recording is refused at once for one of these two. */
    paths[OUTPUT_JSON] = paths[OUTPUT_CSV] = paths[OUTPUT_HTML] = NULL;
    paths[OUTPUT_FOLDED] = "/dev/null";
    replay_report(&path, 1, &options);
    paths[OUTPUT_FOLDED] = NULL;
    paths[OUTPUT_PERFETTO] = "/dev/null";
    options.outputs.timelines = true;
    replay_report(&path, 1, &options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    FILE *real_stdout = stdout;
    FILE *real_stderr = stderr;
    char path[32];

    if (size == 0 || size > EVENT_BLOCK_MAX_BYTES)
        return 0;
    int fd = memfd_create("recording", 0);
    write_recording(fd, data, size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    stdout = stderr = nowhere = nowhere ? nowhere : fopen("/dev/null", "w");
    read_every_way(path);
    stdout = real_stdout;
    stderr = real_stderr;
    close(fd);
    return 0;
}
