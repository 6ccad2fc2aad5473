/* Loads libraries built from plugin.c. */
#include "scenario.h"

#include <dlfcn.h>
#include <unistd.h>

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

/* There the library cannot see the preloaded recorder, and so starts its own. */
static void in_own_namespace(char **args) {
    void *library = dlmopen(LM_ID_NEWLM, args[0], RTLD_NOW);
    CHECK(library != NULL);
    for (int i = 0; i < 3; i++) {
        ((void (*)(void))dlsym(library, "enter"))();
        usleep(110000);
    }
}

SCENARIOS(SCENARIO(in_turn), SCENARIO(with_sibling), SCENARIO(in_own_namespace))
