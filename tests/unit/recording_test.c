#include "store/recording.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "store/chunk.h"
#include "store/recorder.h"
#include "unit.h"

#define CHUNKS 4
#define SPANS_A_CHUNK 12
#define SPAN_STEP_NS 1000

struct sample_file {
    int fd;
    off_t chunk_ends[CHUNKS];
    off_t size;
};

struct seen {
    uint64_t first_ns;
    uint64_t spans;
    uint64_t lost;
    uint64_t notes;
};

static struct event span_number(uint64_t number)
{
    uint64_t start_ns = (number + 1) * SPAN_STEP_NS;

    return (struct event){.type = EVENT_SPAN,
                          .span = {start_ns, start_ns + 1, .address = random_mix(number)}};
}

static struct sample_file make_file(void)
{
    struct sample_file file = {.fd = memfd_create("recording", 0)};
    struct chunk_writer *writer = chunk_writer_new(file.fd);
    struct event_encoder *encoder = event_encoder_new();

    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        for (int i = 0; i < SPANS_A_CHUNK; i++) {
            struct event event = span_number(chunk * SPANS_A_CHUNK + i);

            ck_assert_int_eq(event_encoder_add(encoder, &event), 0);
        }
        struct event_block block = event_encoder_take(encoder);
        ck_assert_int_eq(chunk_writer_add(writer, &block), 0);
        file.chunk_ends[chunk] = lseek(file.fd, 0, SEEK_CUR);
    }
    ck_assert_int_eq(chunk_writer_end(writer), 0);
    file.size = lseek(file.fd, 0, SEEK_CUR);
    event_encoder_free(encoder);
    chunk_writer_free(writer);
    return file;
}

static int count_event(void *context, const struct event *event)
{
    struct seen *seen = context;

    if (event->type == EVENT_SPAN) {
        if (event->span.address != random_mix(event->span.start_ns / SPAN_STEP_NS - 1))
            ck_abort_msg("a span came out that was never put in");
        seen->first_ns = seen->spans++ ? seen->first_ns : event->span.start_ns;
    }
    seen->lost += event->type == EVENT_LOSS ? event->loss.count : 0;
    seen->notes += event->type == EVENT_NOTE;
    return 0;
}

static int read_file(int fd, bool salvage, uint64_t from_ns, struct seen *seen)
{
    struct feed feed = {{count_event, seen}, names_new(NAMES_DEFAULT_LIMIT)};
    struct recording *recording = NULL;
    int error = recording_open_fd(fd, "file", &(struct recording_options){salvage}, &recording);

    *seen = (struct seen){0};
    if (!error)
        error = recording_replay_from(recording, from_ns, &feed);
    recording_close(recording);
    names_free(feed.names);
    return error;
}

static uint64_t spans_before(const struct sample_file *file, off_t offset)
{
    uint64_t spans = 0;

    for (int chunk = 0; chunk < CHUNKS && file->chunk_ends[chunk] <= offset; chunk++)
        spans += SPANS_A_CHUNK;
    return spans;
}

/* The stream alone: a sanitizer's report goes to the descriptor. */
static void silence_messages(void)
{
    stderr = fopen("/dev/null", "w");
}

START_TEST(a_cut_at_any_byte_yields_every_whole_chunk)
{
    struct sample_file file = make_file();
    struct seen seen;

    silence_messages();
    for (off_t size = file.size; size >= 0; size--) {
        ck_assert_int_eq(ftruncate(file.fd, size), 0);
        int error = read_file(file.fd, false, 0, &seen);

        ck_assert_uint_eq(seen.spans, spans_before(&file, size));
        ck_assert_int_eq(error, seen.spans ? 0 : -ENODATA);
        ck_assert_uint_eq(seen.notes, seen.spans && size < file.size);
    }
}
END_TEST

static void flip(int fd, off_t offset)
{
    uint8_t byte = 0;

    ck_assert_int_eq(pread(fd, &byte, 1, offset), 1);
    byte ^= 1U << offset % 8;
    ck_assert_int_eq(pwrite(fd, &byte, 1, offset), 1);
}

START_TEST(damage_to_any_byte_is_refused_and_what_precedes_it_can_be_salvaged)
{
    struct sample_file file = make_file();
    struct seen seen;

    silence_messages();
    for (off_t offset = 0; offset < file.size; offset++) {
        flip(file.fd, offset);
        ck_assert_int_lt(read_file(file.fd, false, 0, &seen), 0);
        int error = read_file(file.fd, true, 0, &seen);
        ck_assert_uint_eq(seen.spans, spans_before(&file, offset));
        ck_assert_int_eq(error == 0, seen.spans > 0);
        ck_assert_uint_eq(seen.notes, seen.spans > 0);
        flip(file.fd, offset);
    }
}
END_TEST

START_TEST(the_time_index_passes_over_earlier_chunks)
{
    struct sample_file file = make_file();
    struct seen seen;
    uint64_t third_ns = span_number(2 * SPANS_A_CHUNK).span.start_ns;

    ck_assert_int_eq(read_file(file.fd, false, third_ns + 3 * SPAN_STEP_NS, &seen), 0);
    ck_assert_uint_eq(seen.first_ns, third_ns);
    ck_assert_uint_eq(seen.spans, 2 * SPANS_A_CHUNK);
}
END_TEST

struct piped {
    int fd;
    int error;
    struct seen seen;
};

static void *read_pipe(void *argument)
{
    struct piped *piped = argument;

    piped->error = read_file(piped->fd, false, 0, &piped->seen);
    return NULL;
}

/* The disk is a pipe that nobody reads until the last event has been accepted. */
START_TEST(a_stuck_disk_holds_nothing_up_and_every_missing_span_is_counted)
{
    const uint64_t sent = 200000;
    struct recorder *recorder = NULL;
    int ends[2];
    pthread_t reader;

    silence_messages();
    ck_assert_int_eq(pipe(ends), 0);
    struct output_file file = {strdup("pipe"), fdopen(ends[1], "w"), .is_recording = true};
    ck_assert_int_eq(recorder_start(&file, &(struct recorder_options){.backlog = 2}, &recorder), 0);
    struct sink sink = recorder_sink(recorder);
    for (uint64_t i = 0; i < sent; i++) {
        struct event event = span_number(i);

        sink_send(&sink, &event);
    }
    struct piped piped = {.fd = ends[0]};
    ck_assert_int_eq(pthread_create(&reader, NULL, read_pipe, &piped), 0);
    ck_assert_int_eq(recorder_finish(recorder), 0);
    ck_assert_int_eq(output_file_close(&file), 0);
    pthread_join(reader, NULL);

    ck_assert_int_eq(piped.error, 0);
    ck_assert_uint_gt(piped.seen.lost, 0);
    ck_assert_uint_eq(piped.seen.spans + piped.seen.lost, sent);
    ck_assert_uint_eq(piped.seen.notes, 1);
}
END_TEST

UNIT_SUITE(recording, a_cut_at_any_byte_yields_every_whole_chunk,
           damage_to_any_byte_is_refused_and_what_precedes_it_can_be_salvaged,
           the_time_index_passes_over_earlier_chunks,
           a_stuck_disk_holds_nothing_up_and_every_missing_span_is_counted)
