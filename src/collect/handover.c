#include "collect/handover.h"

#include "collect/demangle.h"
#include "collect/symbols.h"
#include "model/error.h"
#include "wire/pool.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct Handover {
    char name[POOL_NAME_LENGTH + 1];
    char secret[POOL_SECRET_LENGTH + 1];
    int listener;
    int pool_fd;
    const FunctionFilter *filter;
    Symbols *symbols;
    GThread *thread;
};

static gboolean choose_names(Handover *handover) {
    guint64 random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FALSE;
    g_snprintf(handover->name, sizeof handover->name, "weft-%016" G_GINT64_MODIFIER "x", random[0]);
    g_snprintf(handover->secret, sizeof handover->secret,
               "%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", random[1], random[2]);
    return TRUE;
}

static gboolean start_listening(Handover *handover) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, handover->name, POOL_NAME_LENGTH);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + POOL_NAME_LENGTH;
    handover->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return handover->listener >= 0 && bind(handover->listener, (struct sockaddr *)&address, size) == 0 &&
           listen(handover->listener, SOMAXCONN) == 0;
}

Handover *handover_new(const FunctionFilter *filter, GError **error) {
    Handover *handover = g_new(Handover, 1);
    *handover = (Handover){.listener = -1, .filter = filter, .symbols = symbols_new()};
    if (choose_names(handover) && start_listening(handover))
        return handover;
    g_set_error(error, WEFT_ERROR, ERROR_FAILED, "cannot listen for traced processes: %s", g_strerror(errno));
    handover_free(handover);
    return NULL;
}

void handover_free(Handover *handover) {
    if (handover->thread) {
        shutdown(handover->listener, SHUT_RDWR);
        g_thread_join(handover->thread);
    }
    if (handover->listener >= 0)
        close(handover->listener);
    symbols_free(handover->symbols);
    g_free(handover);
}

const char *handover_name(const Handover *handover) {
    return handover->name;
}

char *handover_address(const Handover *handover, int pool_fd) {
    return g_strdup_printf("%s:%s:%d:%d", handover->name, handover->secret, getpid(), pool_fd);
}

static gboolean matches_any(char **patterns, const char *name, const char *short_name) {
    for (; patterns && *patterns; patterns++) {
        if (fnmatch(*patterns, name, 0) == 0 || fnmatch(*patterns, short_name, 0) == 0)
            return TRUE;
    }
    return FALSE;
}

static gboolean keeps_function(Handover *handover, PoolRequest *request) {
    request->path[sizeof request->path - 1] = 0;
    g_autofree char *found =
        symbols_name(handover->symbols, &(ModuleFile){request->path, ""}, request->address, NULL);
    const char *name = found ? found : "";
    g_autofree char *short_name = symbol_without_parameters(name);
    const FunctionFilter *filter = handover->filter;
    return (!filter->only || matches_any(filter->only, name, short_name)) &&
           !matches_any(filter->skip, name, short_name);
}

static void send_answer(int client, unsigned char answer, int fd) {
    struct iovec part = {.iov_base = &answer, .iov_len = 1};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof fd)];
    } control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof control};
    sendmsg(client, &message, MSG_NOSIGNAL);
}

static gboolean knows_secret(const Handover *handover, const PoolRequest *request) {
    /* No early exit, so that the time taken says nothing. */
    unsigned difference = 0;
    for (size_t i = 0; i < POOL_SECRET_LENGTH; i++)
        difference |= (unsigned char)(request->secret[i] ^ handover->secret[i]);
    return difference == 0;
}

static void serve(Handover *handover, int client) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != geteuid() && geteuid() != 0))
        return;
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    PoolRequest request;
    if (recv(client, &request, sizeof request, 0) != sizeof request || !knows_secret(handover, &request))
        return;
    if (request.question == ASK_POOL)
        send_answer(client, 1, handover->pool_fd);
    else
        send_answer(client, (unsigned char)keeps_function(handover, &request), -1);
}

static void *run(void *data) {
    Handover *handover = data;
    for (;;) {
        int client = accept4(handover->listener, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0) {
            serve(handover, client);
            close(client);
        } else if (errno == EINVAL) {
            return NULL;
        } else if (errno != EINTR) {
            g_usleep(10000);
        }
    }
}

void handover_start(Handover *handover, int pool_fd) {
    handover->pool_fd = pool_fd;
    handover->thread = g_thread_new("weft handover", run, handover);
}
