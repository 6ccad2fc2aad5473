/* Hooks for -finstrument-functions that do the least that exact counts need: find the function's counter
 * among the thread's own, and add to it. */
#include <stdint.h>

enum {
    SLOT_BITS = 5
};

static __thread struct {
    const void *function;
    uint64_t calls;
} slots[1 << SLOT_BITS] __attribute__((tls_model("initial-exec")));

void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);

void __cyg_profile_func_enter(void *function, void *caller) {
    (void)caller;
    uint64_t slot = (uintptr_t)function * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    for (; slots[slot].function != function; slot = (slot + 1) % (1 << SLOT_BITS)) {
        if (!slots[slot].function) {
            slots[slot].function = function;
            break;
        }
    }
    *(volatile uint64_t *)&slots[slot].calls += 1;
}

void __cyg_profile_func_exit(void *function, void *caller) {
    (void)function;
    (void)caller;
}
