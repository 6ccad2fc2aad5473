/* Prints how many times it had SIGINT before SIGTERM. With an argument it first leaves its process group. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1 && setpgid(0, 0) != 0)
        return 1;
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    setlinebuf(stdout);
    puts("ready");
    int count = 0;
    for (int number; sigwait(&awaited, &number) == 0 && number == SIGINT; count++)
        puts("interrupted");
    printf("%d\n", count);
    return 0;
}
