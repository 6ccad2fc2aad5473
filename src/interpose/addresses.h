/* Names sockets, and works out from their addresses where what they send arrives. wire/io.h has the scheme,
 * and descriptors.h the conditions of use. */
#ifndef WEFT_INTERPOSE_ADDRESSES_H
#define WEFT_INTERPOSE_ADDRESSES_H

#include "interpose/descriptors.h"

#include <sys/socket.h>

/* What only the call that made a socket knows about it. */
typedef struct SocketOrigin {
    bool connected;
    bool accepted;
    uint64_t twin; /* the identity of the other half of a pair */
} SocketOrigin;

#pragma GCC visibility push(hidden)

Descriptor weft_resolve_socket(int fd, uint32_t site, SocketOrigin origin);

/* The object that stands for a datagram's destination, or 0 for an address that is not understood. */
uint32_t weft_destination_object(int fd, const void *address, socklen_t length, uint32_t site);

#pragma GCC visibility pop

#endif
