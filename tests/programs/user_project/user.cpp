#include <weft.h>

#include <string>

int main() {
    WEFT_SCOPE("user");
    const std::string fruit = "apples";
    WEFT_NOTE("%d %s", 3, fruit.c_str());
}
