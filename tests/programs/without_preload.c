/* without_preload COMMAND...: runs it without LD_PRELOAD. Linked statically, so no wrapper puts that back. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    unsetenv("LD_PRELOAD");
    if (argc > 1)
        execvp(argv[1], argv + 1);
    return 127;
}
