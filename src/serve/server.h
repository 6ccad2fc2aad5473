/* The viewer's HTTP server, which gives nothing to a request without its token or from another site. */
#ifndef WEFT_SERVE_SERVER_H
#define WEFT_SERVE_SERVER_H

#include "serve/api.h"

typedef struct Server Server;

/* A page and the API behind it. `respond` is called on any thread, as api_respond is. */
typedef struct App {
    const char *script;
    const char *style;
    Response (*respond)(void *context, const char *name, const char *query, Authority authority);
    void *context;
} App;

App trace_app(Api *api);

/* `address` is a host's name or number, or null for loopback. Port 0 is any free one. The server
 * lasts as long as the process. */
Server *server_start(App app, const char *address, int port, GError **error);

/* With a token. Only the owner's can steer a recording; on loopback there is no other. */
const char *server_url(const Server *server);
const char *server_owner_url(const Server *server);
int server_port(const Server *server);

/* The address as ssh writes it, if it listens on localhost alone; otherwise null. */
const char *server_loopback(const Server *server);

#endif
