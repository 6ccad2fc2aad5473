/* Every probe, in a file that is both C99 and C++11 and must draw no warning as either. */
#include <weft.h>

#include <stddef.h>

enum colour {
    RED
};

static int only_for_probes(void) {
    return 1;
}

static inline void in_inline_function(int value) {
    WEFT_SCOPE("inline");
    WEFT_COUNTER("value", value);
}

#ifdef __cplusplus
template <typename T> void in_template(T value) {
    WEFT_SCOPE("template");
    [value] { WEFT_COUNTER("value", value); }();
}
#endif

int main(int argc, char **argv) {
    static volatile int flag;
    size_t bytes = sizeof flag;
    char text[] = "text";
    WEFT_SCOPE("main");
    WEFT_BEGIN("first");
    WEFT_NEXT("second");
    WEFT_END();
    WEFT_NOTE("plain");
    WEFT_NOTE("%d %zu %s %.1f", only_for_probes(), bytes, text, 0.5);
    WEFT_COUNTER("colour", RED);
    WEFT_SEND("channel", &flag, bytes);
    WEFT_RECV("channel", &flag, bytes);
    WEFT_WAIT_BEGIN(&flag);
    WEFT_WAKE(&flag);
    WEFT_WAIT_END(&flag);
    WEFT_JOB_BEGIN("job", 1e6);
    WEFT_JOB_END();
    WEFT_PHASE("phase", WEFT_WORK, argc, bytes);
    WEFT_READ(&flag);
    WEFT_WRITE(&flag);
    weft_begin(argv[0]);
    WEFT_END();
    weft_param("W", argc);
    weft_thread_name("strict");
    weft_object_name(&flag, "flag");
    weft_snapshot();
    in_inline_function(argc);
#ifdef __cplusplus
    in_template(1);
    in_template(0.5F);
#endif
    return 0;
}
