#include "interpose/addresses.h"

#include "interpose/arguments.h"
#include "interpose/memo.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

enum {
    SOCKET_NAME_BYTES = 160,
    OPTION_NAMESPACE = 71 /* SO_NETNS_COOKIE, which older headers lack */
};

typedef struct Address {
    union {
        sa_family_t family;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        struct sockaddr_storage any;
    };
    socklen_t length;
} Address;

static uint64_t socket_option(int fd, int option, socklen_t size) {
    uint64_t value = 0;
    SYS(getsockopt, fd, SOL_SOCKET, option, &value, &size);
    return value;
}

static bool is_network(const Address *address) {
    return address->family == AF_INET || address->family == AF_INET6;
}

/* The two ends of one connection may see it as IPv4 and as IPv6. */
static void unmap(Address *address) {
    if (address->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        address->v4 =
            (struct sockaddr_in){AF_INET, address->v6.sin6_port, {address->v6.sin6_addr.s6_addr32[3]}, {0}};
}

static void read_addresses(int fd, Address *own, Address *other) {
    *own = *other = (Address){.any = {0}, .length = sizeof own->any};
    SYS(getsockname, fd, &own->any, &own->length);
    /* Unlike getpeername, the option also answers while a connection is being made and after it is reset. */
    if (is_network(own)) {
        other->length = own->length;
        SYS(getsockopt, fd, SOL_SOCKET, SO_PEERNAME, &other->any, &other->length);
    } else {
        SYS(getpeername, fd, &other->any, &other->length);
    }
    unmap(own);
    unmap(other);
}

/* 0 for an unnamed socket. An abstract name starts with a NUL and may hold more. */
static size_t unix_name_length(const Address *address) {
    if (address->family != AF_UNIX || address->length <= sizeof address->family)
        return 0;
    size_t room = address->length - sizeof address->family;
    room = room < sizeof address->local.sun_path ? room : sizeof address->local.sun_path;
    return address->local.sun_path[0] ? strnlen(address->local.sun_path, room) : room;
}

static uint64_t hash_unix_name(const Address *address) {
    return hash_bytes(AF_UNIX, address->local.sun_path, unix_name_length(address));
}

static bool is_this_host(const Address *address) {
    if (address->family == AF_INET6)
        return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr) ||
               IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return address->v4.sin_addr.s_addr == INADDR_ANY || ntohl(address->v4.sin_addr.s_addr) == INADDR_LOOPBACK;
}

/* The wildcard and loopback addresses count as one, which is another in each network namespace. */
static uint64_t hash_endpoint(int fd, const Address *address) {
    if (is_this_host(address))
        return hash_number(address->v4.sin_port, socket_option(fd, OPTION_NAMESPACE, sizeof(uint64_t)));
    if (address->family == AF_INET)
        return hash_bytes(address->v4.sin_port, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return hash_bytes(address->v6.sin6_port, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

/* The identity of the datagram socket that is bound to an address, or 0. */
static uint64_t mailbox_identity(int fd, const Address *address) {
    if (is_network(address) && address->v4.sin_port)
        return identity_make(IDENTITY_NETWORK, hash_endpoint(fd, address));
    return unix_name_length(address) ? identity_make(IDENTITY_UNIX_NAME, hash_unix_name(address)) : 0;
}

static void add_ipv6(Text *text, const uint16_t groups[8]) {
    bool shortened = false;
    text_add_char(text, '[');
    for (int i = 0; i < 8; i++) {
        if (!shortened && i < 7 && groups[i] == 0 && groups[i + 1] == 0) {
            text_add(text, i == 0 ? "::" : ":");
            while (i < 7 && groups[i + 1] == 0)
                i++;
            shortened = true;
            continue;
        }
        text_add_number(text, ntohs(groups[i]), 16);
        text_add(text, i < 7 ? ":" : "");
    }
    text_add(text, "]:");
}

static void add_address(Text *text, const Address *address) {
    if (address->family == AF_INET6)
        add_ipv6(text, address->v6.sin6_addr.s6_addr16);
    for (int i = 0; address->family == AF_INET && i < 4; i++) {
        text_add_number(text, ((const uint8_t *)&address->v4.sin_addr)[i], 10);
        text_add(text, i < 3 ? "." : ":");
    }
    if (is_network(address))
        text_add_number(text, ntohs(address->v4.sin_port), 10);
    for (size_t i = 0; i < unix_name_length(address); i++)
        text_add_char(text, (char)(address->local.sun_path[i] ? address->local.sun_path[i] : '@'));
}

static void add_socket_name(Text *text, int type, const Address *own, const Address *other) {
    if (is_network(own)) {
        text_add(text, type == SOCK_STREAM ? "tcp " : type == SOCK_DGRAM ? "udp " : "ip ");
        add_address(text, own);
        text_add(text, is_network(other) ? " -> " : "");
        add_address(text, other);
    } else if (unix_name_length(own) || unix_name_length(other)) {
        text_add(text, "unix ");
        add_address(text, unix_name_length(other) ? other : own);
    } else if (own->family == AF_NETLINK) {
        text_add(text, "netlink");
    }
}

static uint64_t rendezvous(int fd, SocketOrigin origin, const Address *listener) {
    uint64_t client =
        origin.accepted ? socket_option(fd, SO_PEERCRED, sizeof(pid_t)) : weft_state.process->pid;
    return identity_make(IDENTITY_RENDEZVOUS, hash_number(hash_unix_name(listener), client));
}

static ObjectText route(int fd, int type, SocketOrigin origin, const Address *own, const Address *other) {
    if (type == SOCK_STREAM && is_network(own) && is_network(other)) {
        uint64_t here = hash_endpoint(fd, own);
        uint64_t there = hash_endpoint(fd, other);
        return (ObjectText){.identity = identity_make(IDENTITY_NETWORK, hash_number(here, there)),
                            .peer = identity_make(IDENTITY_NETWORK, hash_number(there, here))};
    }
    ObjectText text = {.peer = origin.twin};
    if (type == SOCK_DGRAM && !origin.twin)
        text = (ObjectText){.identity = mailbox_identity(fd, own), .peer = mailbox_identity(fd, other)};
    else if (own->family == AF_UNIX && (origin.connected || origin.accepted))
        text.peer = rendezvous(fd, origin, origin.accepted ? own : other);
    if (!text.identity)
        text.identity = weft_inode_identity(fd);
    return text;
}

Descriptor weft_resolve_socket(int fd, uint32_t site, SocketOrigin origin) {
    int type = (int)socket_option(fd, SO_TYPE, sizeof type);
    if (type == 0)
        return (Descriptor){0};
    Address own;
    Address other;
    read_addresses(fd, &own, &other);
    char name[SOCKET_NAME_BYTES];
    Text name_text = text_start(name, sizeof name);
    add_socket_name(&name_text, type, &own, &other);
    ObjectText text = route(fd, type, origin, &own, &other);
    text.name = name;
    WireObjectKind kind = type == SOCK_STREAM ? OBJECT_STREAM_SOCKET : OBJECT_DATAGRAM_SOCKET;
    Descriptor found = {.object = weft_define_object(kind, site, text), .traits.kind = kind};
    /* Its first datagram will give it a port. */
    bool is_unbound = type == SOCK_DGRAM && is_network(&own) && own.v4.sin_port == 0;
    weft_set_descriptor(fd, is_unbound ? (Descriptor){0} : found);
    return found;
}

uint32_t weft_destination_object(int fd, const void *address, socklen_t length, uint32_t site) {
    Address to = {.any = {0}, .length = length};
    if (length > sizeof to.any || !is_readable(address, length))
        return 0;
    memcpy(&to.any, address, length);
    unmap(&to);
    uint64_t mailbox = mailbox_identity(fd, &to);
    if (!mailbox)
        return 0;
    char name[SOCKET_NAME_BYTES];
    Text text = text_start(name, sizeof name);
    add_socket_name(&text, SOCK_DGRAM, &to, &(Address){0});
    return weft_named_object(OBJECT_DATAGRAM_SOCKET, site, (ObjectText){.name = name, .peer = mailbox});
}
