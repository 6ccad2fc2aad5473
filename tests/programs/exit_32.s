# A 32-bit program that needs no 32-bit libraries: it exits with status 5.
    .globl _start
_start:
    movl $1, %eax
    movl $5, %ebx
    int $0x80
