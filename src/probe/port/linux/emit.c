/* Every write that cannot take the hot path: a full chunk, a signal handler, a control event, a jump. */
#include "probe/port/linux/counting.h"
#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

static bool put(Writer *writer, uint32_t code, const WireWord *args) {
    bool written = weft_writer_put(writer, code, args);
    if (!written && wire_shape(code) != SHAPE_CONTROL)
        __atomic_add_fetch(&weft_state.claims->lost, WIRE_SEAL, __ATOMIC_RELAXED);
    /* Nothing will run on this thread to give the chunk back later. */
    if (weft_thread.ended)
        weft_writer_close(writer);
    return written;
}

/* Tells the collector where in the interrupted stream the handler's events belong. */
static void mark_position(void) {
    RecorderThread *thread = &weft_thread;
    const Writer *interrupted = &thread->writers[STREAM_THREAD];
    WireWord sequence = interrupted->sequence - (interrupted->chunk != NULL);
    WireWord words = interrupted->chunk ? writer_used(interrupted) : 0;
    /* The collector must be able to get there, even if the interrupted write never goes on. */
    if (interrupted->chunk)
        writer_commit(interrupted->chunk, interrupted->progress);
    uint64_t position = sequence << 32 | words;
    if (position != thread->handler_position &&
        weft_writer_put(&thread->writers[STREAM_HANDLER], wire_code(CONTROL_POSITION, SHAPE_CONTROL, 2),
                        NUMBERS(sequence, words)))
        thread->handler_position = position;
}

bool weft_emit_slowly(uint32_t code, const WireWord *args) {
    if (!weft_ready())
        return false;
    RecorderThread *thread = &weft_thread;
    if (thread->gate != GATE_BUSY) {
        if (thread->in_stretch && counting_state()->depth > 0)
            weft_reveal_spans();
        uint32_t gate = weft_enter_write();
        bool written = put(&thread->writers[STREAM_THREAD], code, args);
        weft_leave_write(gate);
        if (thread->filled_in_ticks)
            weft_consider_counting(__atomic_exchange_n(&thread->filled_in_ticks, 0, __ATOMIC_RELAXED));
        return written;
    }
    /* With signals held back, two streams are enough however deeply handlers nest. */
    uint64_t signals = sys_block_signals();
    mark_position();
    bool written = put(&thread->writers[STREAM_HANDLER], code, args);
    sys_restore_signals(signals);
    return written;
}

bool weft_control(WireControl control, const WireWord *numbers, const char *const *texts) {
    WireWord args[WIRE_MAX_ARGS];
    uint32_t count = wire_control_numbers(control);
    for (uint32_t i = 0; i < count; i++)
        args[i] = numbers[i];

    char *start = (char *)&args[count];
    char *end = (char *)&args[WIRE_MAX_ARGS];
    char *at = start;
    for (; texts && *texts && at < end; texts++) {
        Text text = text_start(at, (size_t)(end - at));
        text_add(&text, *texts);
        at = text.at + 1;
    }
    while ((size_t)(at - start) % sizeof *args != 0)
        *at++ = 0;
    count += (uint32_t)((size_t)(at - start) / sizeof *args);
    return weft_emit_slowly(wire_code(control, SHAPE_CONTROL, count), args);
}

uint32_t weft_open_spans(void) {
    const Writer *writers = weft_thread.writers;
    return (uint32_t)(writer_depth(&writers[STREAM_THREAD]) + writer_depth(&writers[STREAM_HANDLER]));
}

void weft_unwind(uint32_t spans, bool leaves_handler) {
    RecorderThread *thread = &weft_thread;
    if (thread->gate == GATE_BUSY) {
        if (!leaves_handler)
            return;
        thread->gate = GATE_SLOW;
    }
    if (spans == 0)
        return;
    uint32_t gate = weft_enter_write();
    weft_writer_unwind(&thread->writers[STREAM_THREAD], spans);
    weft_leave_write(gate);
}
