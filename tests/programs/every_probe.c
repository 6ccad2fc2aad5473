/* Uses each probe that only reading gives a meaning. It prints what printf makes of each note. */
#include <weft.h>

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define NOTE_AND_PRINT(...) \
    do { \
        WEFT_NOTE(__VA_ARGS__); \
        printf(__VA_ARGS__); \
        putchar('\n'); \
    } while (0)

static void write_notes(void) {
    NOTE_AND_PRINT("plain, 100%%");
    NOTE_AND_PRINT("%d %i %u %ld %llu", INT_MIN, -1, UINT_MAX, LONG_MIN, ULLONG_MAX);
    NOTE_AND_PRINT("%hhd %hu %zu", (signed char)-3, (unsigned short)65535, sizeof(int));
    NOTE_AND_PRINT("[%5d] [%-5d] [%05d] [%+d] [%.3d] [%#x] [%X] [%o]", 42, 42, -42, 42, 7, 255U, 255U, 8U);
    NOTE_AND_PRINT("[%*d] [%*d] [%.*f]", 6, 1, -6, 2, 2, 3.14159);
    NOTE_AND_PRINT("%f %e %g %8.2f %Lg", 1.5, 1e-9, 1e20, -2.25F, 0.5L);
    NOTE_AND_PRINT("[%s] [%8s] [%-8s] [%.3s] [%s] %d", "eight ch", "ab", "ab", "abcdef", "", 9);
    NOTE_AND_PRINT("%c%3c %p", 'x', 'y', (void *)&opterr);
}

static int send_image(int fd) {
    static const char image[128];
    return write(fd, image, sizeof image) != sizeof image;
}

static void *decode(void *unused) {
    weft_thread_name("decoder");
    WEFT_SCOPE("decode");
    WEFT_COUNTER("depth", -3);
    WEFT_COUNTER("load", 0.25);
    return unused;
}

int main(void) {
    weft_param("W", 64);
    write_notes();
    WEFT_PHASE("split", WEFT_PARTITION, 10, 2);
    pthread_t decoder;
    pthread_create(&decoder, NULL, decode, NULL);
    pthread_join(decoder, NULL);
    usleep(100000);
    WEFT_PHASE("merge", WEFT_WORK, 30, 4);
    int failed = send_image(open("/dev/null", O_WRONLY)) || open("/no/such/file", O_RDONLY) >= 0;
    WEFT_BEGIN("never ended");
    return failed ? 1 : 3;
}
