#include <weft.h>

int main(void) {
    WEFT_SCOPE("user");
    WEFT_NOTE("%d apples", 3);
    return 0;
}
