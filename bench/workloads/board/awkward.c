/* TASKS tasks on QEMU's Cortex-M3 take turns to work and to pass on an item. What the board
 * would send goes to the file board.link by semihosting, which is far faster than the emulated UART. */
#include "weft_config.h"

#include <weft_firmware.h>

#define TIMER ((volatile uint32_t *)0x40000000)

enum {
    CLOCK_HZ = 25000000,
    ROUNDS = 20,
    HOST_OPEN = 0x01,
    HOST_WRITE = 0x05,
    HOST_EXIT = 0x18,
    FOR_WRITING = 5,
    APPLICATION_ENDED = 0x20026
};

static char tasks[TASKS];
static uint32_t link_file;

static uint32_t call_host(uint32_t operation, const void *arguments) {
    register uint32_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

static void send(const void *bytes, size_t size) {
    call_host(HOST_WRITE, (const uintptr_t[]){link_file, (uintptr_t)bytes, size});
}

static void take_turn(int task, int round) {
    weft_task_ready(&tasks[task]);
    weft_task_switch(&tasks[task], WEFT_BLOCKED);
    WEFT_BEGIN("work");
    WEFT_COUNTER("round", round);
    WEFT_END();
    WEFT_SEND("items", round * TASKS + task + 1, 8);
    WEFT_RECV("items", round * TASKS + task, 8);
}

extern char stack[];
void reset(void);

void reset(void) {
    static const char name[] = "board.link";
    TIMER[2] = TIMER[1] = UINT32_MAX;
    TIMER[0] = 1;
    link_file = call_host(HOST_OPEN, (const uintptr_t[]){(uintptr_t)name, FOR_WRITING, sizeof name - 1});
    weft_start(CLOCK_HZ, WEFT_STREAM);
    for (int round = 0; round < ROUNDS; round++) {
        for (int task = 0; task < TASKS; task++) {
            if (round == 0)
                weft_created(WEFT_TASK, &tasks[task], "worker", 1);
            take_turn(task, round);
            weft_drain(send);
        }
    }
    weft_flush(send);
    call_host(HOST_EXIT, (const void *)APPLICATION_ENDED);
}

static __attribute__((used, section(".start"))) void *const vectors[] = {stack, reset};
