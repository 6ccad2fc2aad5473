/* Loads libraries built from plugin.c. */
#include "scenario.h"

#include <dlfcn.h>

static void call(const char *path, const char *sibling) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    CHECK(((int (*)(const char *))dlsym(library, "enter"))(sibling));
    CHECK(dlclose(library) == 0);
}

static void in_turn(char **paths) {
    for (; *paths; paths++)
        call(*paths, NULL);
}

static void with_sibling(char **args) {
    call(args[0], args[1]);
}

SCENARIOS(SCENARIO(in_turn), SCENARIO(with_sibling))
