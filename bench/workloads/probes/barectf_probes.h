/* barectf's probes, and the platform that it needs: a stream for each thread, timed by the CPU's counter.
 * Packets are written when BUFFER_BYTES of them are full, and at the end. */
#include "barectf.h"
#include "wire/clock.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    PACKET_BYTES = 256 << 10
};

typedef struct Stream {
    _Alignas(64) struct barectf_bench_ctx context;
    FILE *file;
    uint8_t *buffer;
    size_t filled_bytes;
} Stream;

static Stream *streams;
static unsigned stream_count;
static __thread struct barectf_bench_ctx *own_context;

#define PROBES_NEED_SETUP
#define PROBE_BEGIN(region) barectf_bench_trace_begin(own_context, region)
#define PROBE_END() barectf_bench_trace_end(own_context)
#define PROBE_NOTE(format, a, b) barectf_bench_trace_note(own_context, a, b)

static uint64_t read_counter(void *data) {
    (void)data;
    return clock_counter();
}

static int is_backend_full(void *data) {
    (void)data;
    return 0;
}

static void write_packets(Stream *stream) {
    if (fwrite(stream->buffer, 1, stream->filled_bytes, stream->file) != stream->filled_bytes)
        err(1, "cannot write the trace");
    stream->filled_bytes = 0;
}

static void open_packet(void *data) {
    barectf_bench_open_packet(&((Stream *)data)->context);
}

static void close_packet(void *data) {
    Stream *stream = data;
    barectf_bench_close_packet(&stream->context);
    stream->filled_bytes += PACKET_BYTES;
    if (stream->filled_bytes == BUFFER_BYTES)
        write_packets(stream);
    barectf_packet_set_buf(&stream->context, stream->buffer + stream->filled_bytes, PACKET_BYTES);
}

static void open_stream(Stream *stream, const char *path) {
    *stream = (Stream){.file = fopen(path, "w")};
    stream->buffer =
        mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (!stream->file || stream->buffer == MAP_FAILED)
        err(1, "%s", path);
    struct barectf_platform_callbacks callbacks = {.counter_clock_get_value = read_counter,
                                                   .is_backend_full = is_backend_full,
                                                   .open_packet = open_packet,
                                                   .close_packet = close_packet};
    barectf_init(&stream->context, stream->buffer, PACKET_BYTES, callbacks, stream);
    open_packet(stream);
}

static void probes_open(const char *directory, unsigned threads) {
    streams = aligned_alloc(_Alignof(Stream), threads * sizeof *streams);
    if (!streams)
        err(1, "cannot make the streams");
    for (; stream_count < threads; stream_count++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/stream%u", directory, stream_count);
        open_stream(&streams[stream_count], path);
    }
}

static void probes_enter(unsigned thread) {
    own_context = &streams[thread].context;
}

static void probes_close(void) {
    for (Stream *stream = streams; stream < streams + stream_count; stream++) {
        if (barectf_packet_is_open(&stream->context))
            close_packet(stream);
        write_packets(stream);
        if (fclose(stream->file) != 0)
            err(1, "cannot write the trace");
    }
}
