/* Calls on files, whose paths, sizes and positions the tests know. Each runs in a folder of its own. */
#include "scenario.h"

#include <dirent.h>
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

static char buffer[16384];

static int create(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0);
    return fd;
}

static void put(int fd, size_t size) {
    CHECK(write(fd, buffer, size) == (ssize_t)size);
}

/* variants 10: the size is an argument so that a fortified build cannot check it while compiling. */
static void variants(char **args) {
    size_t size = (size_t)number(args[0]);
    struct iovec parts[] = {{buffer, 3}, {buffer, 4}};
    int fd = create("data");
    put(fd, 100);
    CHECK(writev(fd, parts, 2) == 7 && pwrite(fd, buffer, 5, 200) == 5 && pwritev(fd, parts, 2, 300) == 7);
    CHECK(pwritev2(fd, parts, 2, -1, 0) == 7 && fsync(fd) == 0 && close(fd) == 0);
    fd = open("data", size ? O_RDONLY : O_RDWR);
    CHECK(lseek(fd, 20, SEEK_SET) == 20 && read(fd, buffer, size) == 10 && readv(fd, parts, 2) == 7);
    CHECK(pread(fd, buffer, size, 302) == 5 && preadv(fd, parts, 2, 1) == 7 && close(fd) == 0);
    CHECK(open("missing", O_RDONLY) < 0 && errno == ENOENT);
}

static void shared_offsets(char **args) {
    (void)args;
    int fd = create("shared");
    int appender = open("shared", O_WRONLY | O_APPEND);
    put(fd, 10);
    pid_t child = fork();
    if (child == 0) {
        put(fd, 11);
        _exit(0);
    }
    CHECK(status_of(child) == 0);
    put(dup(fd), 12);
    put(appender, 13);
    CHECK(pwrite(appender, buffer, 14, 0) == 14);
}

static int use(const char *path) {
    int fd = create(path);
    put(fd, 1);
    return fd;
}

/* Opens behind the wrappers' backs, so that only the close before can have cleared the number. */
static void reuse(int fd, const char *path) {
    CHECK(syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT, 0600) == fd);
    put(fd, 2);
    CHECK(close(fd) == 0);
}

static void reused_numbers(char **args) {
    (void)args;
    int fd = use("old");
    close(fd);
    reuse(fd, "close");
    fclose(fdopen(use("old"), "w"));
    reuse(fd, "fclose");
    fclose(fopen("old", "rm"));
    reuse(fd, "mapped");
    closedir(fdopendir(open(".", O_RDONLY)));
    reuse(fd, "closedir");
    syscall(SYS_close, use("old"));
    reuse(fd, "syscall");
    closefrom(use("old"));
    reuse(fd, "closefrom");
    use("old");
    CHECK(close_range((unsigned)fd, (unsigned)fd, 0) == 0 || close(fd) == 0);
    reuse(fd, "close_range");
    use("old");
    CHECK(dup2(create("dup2"), fd) == fd);
    put(fd, 2);
    FILE *stream = freopen("freopen", "w", fdopen(fd, "w"));
    put(fileno(stream), 2);
}

static void paths(char **args) {
    (void)args;
    CHECK(mkdir("one", 0700) == 0 && mkdir("two", 0700) == 0 && symlink("one/file", "link") == 0);
    const int folders[] = {open("one", O_RDONLY), open("two", O_RDONLY)};
    for (int i = 0; i < 4; i++)
        put(openat(folders[i == 2], "file", O_WRONLY | O_CREAT, 0600), 1);
    put(open("link", O_WRONLY), 1);
    put(open("two/../one/file", O_WRONLY), 1);
    CHECK(symlink("one", "alias") == 0 && symlink("../two/file", "one/link") == 0);
    for (int round = 0; round < 2; round++) {
        put(open("one/file", O_WRONLY), 1);
        put(open("alias/file", O_WRONLY), 1);
        put(open("one/link", O_WRONLY), 1);
    }
    CHECK(chdir("two") == 0);
    put(open("file", O_WRONLY), 1);
}

static void vfork_child(char **args) {
    (void)args;
    int fd = use("parent");
    int other = use("child");
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0)
        _exit(dup2(other, fd) != fd); // NOLINT(clang-analyzer-unix.Vfork)
    CHECK(status_of(child) == 0);
    put(fd, 2);
}

static void write_lines(FILE *stream) {
    for (int i = 0; i < 1000; i++)
        fprintf(stream, "line %04d\n", i);
}

static void streams(char **args) {
    (void)args;
    FILE *stream = fopen("text", "w");
    CHECK(setvbuf(stream, buffer, _IOFBF, 4096) == 0);
    write_lines(stream);
    CHECK(fclose(stream) == 0);
    stream = fopen("text", "r");
    while (fgets(buffer, 100, stream))
        continue;
    CHECK(fclose(stream) == 0);
    stream = fopen("wide", "w");
    CHECK(fputws(L"wide", stream) >= 0 && fclose(stream) == 0);
    stream = popen("echo piped", "r"); // NOLINT(cert-env33-c)
    CHECK(fgets(buffer, 100, stream) && pclose(stream) == 0);
    fputs("secret flushed at exit", fopen("late", "w"));
}

static void copies(char **args) {
    (void)args;
    int source = create("source");
    int target = create("target");
    int ends[2];
    off_t from = 10;
    put(source, 1000);
    CHECK(sendfile(target, source, &from, 100) == 100 && pipe(ends) == 0);
    CHECK(copy_file_range(source, &from, target, NULL, 200, 0) == 200);
    CHECK(splice(source, &from, ends[1], NULL, 300, 0) == 300);
    CHECK(splice(ends[0], NULL, target, NULL, 400, 0) == 300);
}

#define SHOW(call) \
    do { \
        errno = EDOM; \
        long result = (long)(call); \
        printf("%s: %ld %d\n", #call, result, errno); \
    } while (0)

static void bad_arguments(char **args) {
    (void)args;
    void *volatile bad = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = create("data");
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair) == 0);
    SHOW(write(fd, buffer, 1));
    SHOW(write(fd, bad, 1));
    SHOW(read(-1, buffer, 1));
    SHOW(close(999));
    SHOW(open(bad, O_RDONLY));
    SHOW(fopen(bad, "?"));
    SHOW(writev(fd, bad, 1));
    SHOW(readv(fd, bad, 0));
    SHOW(sendfile(fd, fd, bad, 1));
    SHOW(pipe(bad));
    SHOW(sendmsg(pair[0], bad, 0));
    SHOW(sendmsg(pair[0], &(struct msghdr){.msg_iov = bad, .msg_iovlen = 1}, 0));
    SHOW(sendmmsg(pair[0], bad, 2, 0));
    SHOW(sendto(pair[0], buffer, 1, 0, (struct sockaddr *)bad, 16));
    SHOW(recvmsg(pair[0], bad, 0));
    SHOW(recvmmsg(pair[0], bad, 2, 0, NULL));
    SHOW(connect(pair[0], (struct sockaddr *)bad, 16));
    SHOW(poll(bad, 1, 0));
    SHOW(select(1, bad, NULL, NULL, &(struct timeval){0}));
    SHOW(nanosleep(bad, NULL));
    SHOW(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, bad, NULL));
    SHOW(timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), TFD_TIMER_ABSTIME, bad, NULL));
    SHOW(setitimer(ITIMER_REAL, bad, NULL));
    SHOW(msgsnd(-1, bad, 1, 0));
    SHOW(mq_send(-1, bad, 1, 0));
}

static void *read_for_ever(void *fd) {
    CHECK(read(*(int *)fd, buffer, 1) < 0);
    return NULL;
}

static void cancelled(char **args) {
    (void)args;
    int ends[2];
    CHECK(pipe(ends) == 0);
    pthread_t reader = start(read_for_ever, ends);
    void *result = NULL;
    CHECK(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0 && result == PTHREAD_CANCELED);
}

/* pieces SIZE COUNT */
static void pieces(char **args) {
    int fd = create("log");
    for (long i = number(args[1]); i > 0; i--)
        put(fd, (size_t)number(args[0]));
}

SCENARIOS(SCENARIO(variants), SCENARIO(shared_offsets), SCENARIO(reused_numbers), SCENARIO(paths),
          SCENARIO(vfork_child), SCENARIO(streams), SCENARIO(copies), SCENARIO(bad_arguments),
          SCENARIO(cancelled), SCENARIO(pieces))
