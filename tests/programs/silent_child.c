/* A child holds a pipe open and never uses it, until it exits or, with "exec", starts another program. An
 * older child ends meanwhile. The parent reads the pipe, or with "poll" polls it. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (fork() == 0)
        return usleep(40000);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return 1;
    if (fork() == 0) {
        pthread_setname_np(pthread_self(), "holder");
        usleep(20000);
        close(dup(ends[1]));
        usleep(60000);
        if (strcmp(mode, "exec") == 0)
            execlp("sleep", "sleep", "0.1", NULL);
        return 0;
    }
    close(ends[1]);
    char byte;
    if (strcmp(mode, "poll") == 0)
        poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
    else if (read(ends[0], &byte, 1) != 0)
        return 1;
    while (wait(NULL) > 0)
        continue;
    return 0;
}
