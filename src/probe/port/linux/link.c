#include "probe/port/linux/link.h"

#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

enum {
    SECRET_AT = POOL_NAME_LENGTH + 1,
    PID_AT = SECRET_AT + POOL_SECRET_LENGTH + 1,
    ANSWER_TIMEOUT_S = 2
};

static char address[PID_AT + 32];

const char *weft_link_address(void) {
    return address;
}

static int connect_to_collector(void) {
    int fd = (int)SYS(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
    SYS(setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    SYS(setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    memcpy(name.sun_path + 1, address, POOL_NAME_LENGTH);
    if (SYS(connect, fd, &name, offsetof(struct sockaddr_un, sun_path) + 1 + POOL_NAME_LENGTH) == 0)
        return fd;
    SYS(close, fd);
    return -1;
}

/* Returns the answer, or -1. A descriptor that comes with it is stored in `passed_fd`. */
static int ask(PoolRequest *request, int *passed_fd) {
    int fd = connect_to_collector();
    if (fd < 0)
        return -1;
    memcpy(request->secret, address + SECRET_AT, POOL_SECRET_LENGTH);
    unsigned char answer = 0;
    struct iovec part = {.iov_base = &answer, .iov_len = 1};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    bool answered = SYS(sendto, fd, request, sizeof *request, MSG_NOSIGNAL) == sizeof *request &&
                    SYS(recvmsg, fd, &message, MSG_CMSG_CLOEXEC) == 1;
    SYS(close, fd);
    if (answered && passed_fd && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(passed_fd, CMSG_DATA(&control.header), sizeof *passed_fd);
    return answered ? answer : -1;
}

/* Opens the collector's own descriptor, which needs no answer from it and works from any network namespace.
 * The link is checked first, since another pid namespace may give that number to any process. */
static int open_through_proc(void) {
    const char *at = address + PID_AT;
    char path[64];
    Text text = text_start(path, sizeof path);
    text_add(&text, "/proc/");
    text_add_number(&text, text_take_number(&at, 10), 10);
    text_add(&text, "/fd/");
    text_add_number(&text, text_take_number(&at, 10), 10);

    static const char prefix[] = "/memfd:";
    char target[64] = {0};
    sys_read_link(path, target, sizeof target);
    if (memcmp(target, prefix, sizeof prefix - 1) != 0 ||
        memcmp(target + sizeof prefix - 1, address, POOL_NAME_LENGTH) != 0)
        return -1;
    return sys_open(path, O_RDWR);
}

static const WirePool *map_pool(int fd) {
    WirePool header = {0};
    if (SYS(pread64, fd, &header, sizeof header, 0) != sizeof header || header.magic != POOL_MAGIC ||
        pool_is_over(&header))
        return NULL;
    long pool = SYS(mmap, NULL, header.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pool < 0)
        return NULL;
    SYS(mprotect, pool, header.claims_offset, PROT_READ);
    SYS(madvise, pool, header.bytes, MADV_DONTDUMP);
    return (const WirePool *)pool;
}

const WirePool *weft_link_map_pool(void) {
    const char *variable = secure_getenv(POOL_VARIABLE);
    Text text = text_start(address, sizeof address);
    text_add(&text, variable ? variable : "");
    if (text.cut || text.at <= address + PID_AT)
        return NULL;

    int fd = open_through_proc();
    if (fd < 0)
        ask(&(PoolRequest){.question = ASK_POOL}, &fd);
    if (fd < 0)
        return NULL;
    const WirePool *pool = map_pool(fd);
    SYS(close, fd);
    return pool;
}

bool weft_link_keeps_function(const char *module_path, uint64_t function_address) {
    static bool unanswered;
    if (__atomic_load_n(&unanswered, __ATOMIC_RELAXED))
        return true;
    PoolRequest request = {.question = ASK_FUNCTION, .address = function_address};
    Text text = text_start(request.path, sizeof request.path);
    text_add(&text, module_path);
    uint64_t signals = sys_block_signals();
    int answer = ask(&request, NULL);
    sys_restore_signals(signals);
    if (answer < 0)
        __atomic_store_n(&unanswered, true, __ATOMIC_RELAXED);
    return answer != 0;
}
