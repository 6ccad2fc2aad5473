/* Wraps a function that must have no frame of ours around it, because it returns twice or on another stack.
 *
 * The thunk calls `void *hook(const long args[6], const void *caller)` and jumps to the address that the
 * hook returns, with registers and stack as its caller left them.
 */
#ifndef WEFT_INTERPOSE_THUNK_H
#define WEFT_INTERPOSE_THUNK_H

#if defined(__x86_64__)
#define THUNK_BODY_(hook) \
    "endbr64\n" \
    "sub $56, %rsp\n" \
    ".cfi_adjust_cfa_offset 56\n" \
    "mov %rdi, 0(%rsp)\n" \
    "mov %rsi, 8(%rsp)\n" \
    "mov %rdx, 16(%rsp)\n" \
    "mov %rcx, 24(%rsp)\n" \
    "mov %r8, 32(%rsp)\n" \
    "mov %r9, 40(%rsp)\n" \
    "mov %rax, 48(%rsp)\n" \
    "mov %rsp, %rdi\n" \
    "mov 56(%rsp), %rsi\n" \
    "call " #hook "\n" \
    "mov %rax, %r11\n" \
    "mov 0(%rsp), %rdi\n" \
    "mov 8(%rsp), %rsi\n" \
    "mov 16(%rsp), %rdx\n" \
    "mov 24(%rsp), %rcx\n" \
    "mov 32(%rsp), %r8\n" \
    "mov 40(%rsp), %r9\n" \
    "mov 48(%rsp), %rax\n" \
    "add $56, %rsp\n" \
    ".cfi_adjust_cfa_offset -56\n" \
    "jmp *%r11\n"
#else
#define THUNK_BODY_(hook) \
    "hint 34\n" /* bti c */ \
    "stp x29, x30, [sp, -80]!\n" \
    ".cfi_adjust_cfa_offset 80\n" \
    ".cfi_rel_offset x29, 0\n" \
    ".cfi_rel_offset x30, 8\n" \
    "stp x0, x1, [sp, 16]\n" \
    "stp x2, x3, [sp, 32]\n" \
    "stp x4, x5, [sp, 48]\n" \
    "stp x6, x7, [sp, 64]\n" \
    "add x0, sp, 16\n" \
    "mov x1, x30\n" \
    "bl " #hook "\n" \
    "mov x16, x0\n" \
    "ldp x0, x1, [sp, 16]\n" \
    "ldp x2, x3, [sp, 32]\n" \
    "ldp x4, x5, [sp, 48]\n" \
    "ldp x6, x7, [sp, 64]\n" \
    "ldp x29, x30, [sp], 80\n" \
    ".cfi_adjust_cfa_offset -80\n" \
    ".cfi_restore x29\n" \
    ".cfi_restore x30\n" \
    "br x16\n"
#endif

/* Followed by the body of the hook, which has the parameters `args` and `caller`. */
#define THUNK(op, name) \
    WRAPPED(op, name); \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", %function\n.p2align 4\n" #name ":\n" \
            ".cfi_startproc\n" THUNK_BODY_(hook_##name) ".cfi_endproc\n.size " #name ", .-" #name \
                                                        "\n.popsection"); \
    static __attribute__((used)) void *hook_##name(const long *args __attribute__((unused)), \
                                                   const void *caller __attribute__((unused)))

#endif
