/* Messages whose sizes tell them apart, so that a test can see which send each receive was tied to. Calls
 * through syscall() are not recorded, and stand for a program that is not traced. */
#include "scenario.h"

#include <weft.h>

#include <fcntl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    ROUNDS = 20,
    LONG_ENOUGH_US = 100000
};

static char buffer[1 << 20];

static void put(int fd, size_t size) {
    CHECK(write(fd, buffer, size) == (ssize_t)size);
}

static void get(int fd, size_t size) {
    CHECK(read(fd, buffer, size) == (ssize_t)size);
}

/* echo IN OUT: answers a question of each size with 100 bytes more. */
static void echo(char **args) {
    weft_thread_name("server");
    for (size_t size = 1; size <= ROUNDS; size++) {
        get((int)number(args[0]), size);
        put((int)number(args[1]), size + 100);
    }
}

static void start_echo(int in, int out) {
    if (fork() != 0)
        return;
    CHECK(dup2(in, 50) == 50 && dup2(out, 51) == 51);
    execl("/proc/self/exe", "traffic", "echo", "50", "51", NULL);
    abort();
}

static void ask(int out, int in) {
    weft_thread_name("client");
    for (size_t size = 1; size <= ROUNDS; size++) {
        put(out, size);
        get(in, size + 100);
    }
    int status = 0;
    CHECK(wait(&status) > 0 && status == 0);
}

typedef struct Bound {
    int fd;
    struct sockaddr_storage address;
    socklen_t length;
} Bound;

/* A socket on the loopback interface, or with an abstract name, that the kernel chooses. */
static Bound bound_socket(int family, int type) {
    Bound bound = {socket(family, type, 0), .length = sizeof bound.address};
    struct sockaddr_in address = {(sa_family_t)family, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(bind(bound.fd, (struct sockaddr *)&address,
               family == AF_UNIX ? sizeof(sa_family_t) : sizeof address) == 0);
    CHECK(getsockname(bound.fd, (struct sockaddr *)&bound.address, &bound.length) == 0);
    return bound;
}

static int connect_to(int fd, const Bound *bound) {
    CHECK(connect(fd, (const struct sockaddr *)&bound->address, bound->length) == 0);
    return fd;
}

static int family_of(const char *name) {
    return strcmp(name, "unix") == 0 ? AF_UNIX : AF_INET;
}

static void pipes(char **args) {
    (void)args;
    int there[2];
    int back[2];
    CHECK(pipe(there) == 0 && pipe2(back, 0) == 0);
    start_echo(there[0], back[1]);
    ask(there[1], back[0]);
}

/* pair TYPE */
static void pair(char **args) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, (int)number(args[0]), 0, ends) == 0);
    start_echo(ends[1], ends[1]);
    ask(ends[0], ends[0]);
}

/* connection FAMILY: an idle connection comes first, so that pairing by order matters. */
static void connection(char **args) {
    int family = family_of(args[0]);
    Bound listener = bound_socket(family, SOCK_STREAM);
    CHECK(listen(listener.fd, 2) == 0);
    connect_to(socket(family, SOCK_STREAM, 0), &listener);
    int client = connect_to(socket(family, SOCK_STREAM, 0), &listener);
    CHECK(accept(listener.fd, NULL, NULL) >= 0);
    int server = accept4(listener.fd, NULL, NULL, 0);
    start_echo(server, server);
    ask(client, client);
}

static void datagrams(char **args) {
    Bound client = bound_socket(family_of(args[0]), SOCK_DGRAM);
    Bound server = bound_socket(family_of(args[0]), SOCK_DGRAM);
    start_echo(connect_to(server.fd, &client), server.fd);
    ask(connect_to(client.fd, &server), client.fd);
}

static void batches(char **args) {
    Bound to = bound_socket(family_of(args[0]), SOCK_DGRAM);
    int fd = socket(family_of(args[0]), SOCK_DGRAM, 0);
    struct iovec parts[3];
    struct mmsghdr batch[3];
    for (size_t i = 0; i < 3; i++) {
        parts[i] = (struct iovec){buffer, i + 2};
        batch[i] = (struct mmsghdr){{&to.address, to.length, &parts[i], 1, NULL, 0, 0}, 0};
    }
    CHECK(sendto(fd, buffer, 0, 0, (struct sockaddr *)&to.address, to.length) == 0);
    CHECK(sendmmsg(fd, batch, 3, 0) == 3);
    CHECK(recv(to.fd, buffer, 9, 0) == 0 && recv(to.fd, buffer, 9, MSG_PEEK) == 2);
    CHECK(recvmmsg(to.fd, batch, 3, 0, NULL) == 3);
}

static void dropped_datagram(char **args) {
    (void)args;
    Bound to = bound_socket(AF_INET, SOCK_DGRAM);
    int fd = connect_to(socket(AF_INET, SOCK_DGRAM, 0), &to);
    put(fd, 8);
    CHECK(syscall(SYS_read, to.fd, buffer, 8) == 8);
    put(fd, 8);
    get(to.fd, 8);
}

static void split_and_joined(char **args) {
    (void)args;
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    put(ends[0], 10);
    put(ends[0], 20);
    CHECK(recv(ends[1], buffer, 7, MSG_PEEK) == 7);
    get(ends[1], 4);
    get(ends[1], 21);
}

static void *drain_slowly(void *fd) {
    weft_thread_name("reader");
    usleep(LONG_ENOUGH_US);
    static char own[4096];
    while (read(*(int *)fd, own, sizeof own) > 0)
        continue;
    return NULL;
}

static void one_big_write(char **args) {
    (void)args;
    int ends[2];
    CHECK(pipe(ends) == 0);
    pthread_t reader = start(drain_slowly, ends);
    put(ends[1], sizeof buffer);
    CHECK(close(ends[1]) == 0 && pthread_join(reader, NULL) == 0);
}

static void unseen_writer(char **args) {
    (void)args;
    int ends[2];
    CHECK(pipe(ends) == 0 && syscall(SYS_write, ends[1], buffer, 8) == 8);
    put(ends[1], 8);
    get(ends[0], 8);
    get(ends[0], 8);
}

static void unseen_reader(char **args) {
    (void)args;
    int ends[2];
    CHECK(pipe(ends) == 0);
    put(ends[1], 8);
    CHECK(syscall(SYS_read, ends[0], buffer, 8) == 8);
    put(ends[1], 8);
    get(ends[0], 8);
    CHECK(close(ends[1]) == 0 && read(ends[0], buffer, 8) == 0);
}

static void make_noise(int events) {
    for (int i = 0; i < events; i++)
        WEFT_COUNTER("noise", i);
}

/* The collector, which is the parent, stands still while the channels move on by one message. */
static void across_gap(char **args) {
    (void)args;
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    put(ends[1], 8);
    WEFT_SEND("own", 0, 8);
    kill(getppid(), SIGSTOP);
    make_noise(200000);
    get(ends[0], 8);
    put(ends[1], 8);
    WEFT_RECV("own", 0, 8);
    WEFT_SEND("own", 0, 8);
    kill(getppid(), SIGCONT);
    usleep(5 * LONG_ENOUGH_US);
    /* A thread that is losing events looks for room only now and then. */
    make_noise(1000);
    get(ends[0], 8);
    WEFT_RECV("own", 0, 8);
    CHECK(read(ends[0], buffer, 8) < 0);
    put(ends[1], 9);
    get(ends[0], 9);
}

static void priorities(char **args) {
    (void)args;
    char name[32];
    snprintf(name, sizeof name, "/weft-test-%d", getpid());
    mqd_t queue =
        mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &(struct mq_attr){.mq_maxmsg = 4, .mq_msgsize = 64});
    CHECK(queue >= 0 && mq_unlink(name) == 0);
    CHECK(mq_send(queue, buffer, 1, 0) == 0 && mq_send(queue, buffer, 2, 9) == 0 &&
          mq_send(queue, buffer, 3, 9) == 0);
    pid_t child = fork();
    for (int i = 0; child == 0 && i < 3; i++)
        CHECK(mq_receive(queue, buffer, 64, NULL) > 0);
    CHECK(child == 0 || status_of(child) == 0);
}

static void types(char **args) {
    (void)args;
    int queue = msgget(IPC_PRIVATE, 0600);
    long message[4] = {INT64_MAX};
    bool sent = msgsnd(queue, message, 1, 0) == 0;
    message[0] = 5;
    sent = sent && msgsnd(queue, message, 2, 0) == 0;
    bool received = sent && msgrcv(queue, message, 8, 5, 0) == 2 && msgrcv(queue, message, 8, 0, 0) == 1;
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0 && received);
}

static void events(char **args) {
    (void)args;
    int fd = eventfd(0, 0);
    eventfd_t count = 0;
    CHECK(eventfd_write(fd, 3) == 0 && eventfd_write(fd, 4) == 0);
    pid_t child = fork();
    CHECK(child == 0 ? eventfd_read(fd, &count) == 0 && count == 7 : status_of(child) == 0);
}

static void *receive_ids(void *unused) {
    WEFT_RECV("frames", -1, 2);
    WEFT_RECV("frames", INT64_MIN, 3);
    WEFT_RECV("frames", INT64_MAX, 1);
    WEFT_RECV("early", 7, 5);
    return unused;
}

static void own_channels(char **args) {
    (void)args;
    WEFT_SEND("frames", INT64_MAX, 1);
    WEFT_SEND("frames", -1, 2);
    WEFT_SEND("frames", INT64_MIN, 3);
    WEFT_SEND("other", -1, 4);
    CHECK(pthread_join(start(receive_ids, NULL), NULL) == 0);
    WEFT_SEND("early", 7, 5);
}

static void *write_late(void *fd) {
    weft_thread_name("writer");
    for (int i = 0; i < 4; i++) {
        usleep(LONG_ENOUGH_US);
        put(*(int *)fd, 1);
    }
    usleep(LONG_ENOUGH_US);
    CHECK(close(*(int *)fd) == 0);
    return NULL;
}

static void waiters(char **args) {
    (void)args;
    int idle[2];
    int ends[2];
    CHECK(pipe(idle) == 0 && pipe(ends) == 0);
    int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.u64 = UINT64_MAX}};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event) == 0);
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(idle[0], &readable);
    FD_SET(ends[0], &readable);
    pthread_t writer = start(write_late, &ends[1]);
    get(ends[0], 1);
    CHECK(poll((struct pollfd[]){{idle[0], POLLIN, 0}, {ends[0], POLLIN, 0}}, 2, -1) == 1);
    get(ends[0], 1);
    CHECK(select(FD_SETSIZE, &readable, NULL, NULL, NULL) == 1);
    get(ends[0], 1);
    CHECK(epoll_wait(set, &event, 1, -1) == 1);
    get(ends[0], 1);
    CHECK(read(ends[0], buffer, 1) == 0 && pthread_join(writer, NULL) == 0);
}

SCENARIOS(SCENARIO(echo), SCENARIO(pipes), SCENARIO(pair), SCENARIO(connection), SCENARIO(datagrams),
          SCENARIO(batches), SCENARIO(dropped_datagram), SCENARIO(split_and_joined), SCENARIO(one_big_write),
          SCENARIO(unseen_writer), SCENARIO(unseen_reader), SCENARIO(across_gap), SCENARIO(priorities),
          SCENARIO(types), SCENARIO(events), SCENARIO(own_channels), SCENARIO(waiters))
