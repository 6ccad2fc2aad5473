/* A library that holds a probe. */
#include <weft.h>

void enter(void) {
    WEFT_SCOPE("plugin");
}
