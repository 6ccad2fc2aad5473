#include "serve/server.h"

#include "model/error.h"
#include "serve/assets.h"

#include <civetweb.h>
#include <errno.h>
#include <netdb.h>
#include <sys/random.h>

enum {
    TOKEN_BYTES = 16,
    TOKEN_LENGTH = 2 * TOKEN_BYTES
};

#define POLICY BASE_POLICY "; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"

struct Server {
    App app;
    struct mg_context *context;
    char *address; /* null for loopback */
    char token[TOKEN_LENGTH + 1];
    char owner_token[TOKEN_LENGTH + 1];
    char *url;
    char *owner_url;
    int port;
    const char *loopback;
};

static int respond(struct mg_connection *connection, Response response, const char *type) {
    size_t size;
    const void *data = g_bytes_get_data(response.body, &size);
    mg_printf(connection,
              "HTTP/1.1 %d %s\r\nContent-Type: %s; charset=utf-8\r\nContent-Length: %zu\r\n"
              "Content-Security-Policy: " POLICY "\r\nX-Content-Type-Options: nosniff\r\n"
              "Referrer-Policy: no-referrer\r\nCross-Origin-Resource-Policy: same-origin\r\n"
              "Cache-Control: no-store\r\nAllow: GET, POST\r\n\r\n",
              response.status, mg_get_response_code_text(connection, response.status), type, size);
    mg_write(connection, data, size);
    g_bytes_unref(response.body);
    return response.status;
}

static int refuse(struct mg_connection *connection, int status, const char *reason) {
    return respond(connection, failure_response(status, reason), "application/json");
}

/* A stranger's name that resolves to this machine must not count. The port is free, as a forward changes it.
 */
static bool is_own_host(const Server *server, const char *header) {
    g_autofree char *url = g_strconcat("http://", header, NULL);
    g_autofree char *host = NULL;
    if (strpbrk(header, "@/?#") || !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL))
        return false;
    if (g_strv_contains((const char *[]){"127.0.0.1", "::1", "localhost", NULL}, host))
        return true;
    return server->address &&
           (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, server->address) == 0 ||
            g_ascii_strcasecmp(host, g_get_host_name()) == 0);
}

static bool is_own_origin(const char *origin, const char *host) {
    return !origin || (g_str_has_prefix(origin, "http://") && strcmp(origin + strlen("http://"), host) == 0);
}

/* What follows "/TOKEN/", or null. Its time does not tell how much of a guess was right. */
static const char *after_token(const char *token, const char *path) {
    if (!path || strlen(path) < TOKEN_LENGTH + 2)
        return NULL;
    int difference = path[TOKEN_LENGTH + 1] ^ '/';
    for (int i = 0; i < TOKEN_LENGTH; i++)
        difference |= path[i + 1] ^ token[i];
    return difference ? NULL : path + TOKEN_LENGTH + 2;
}

/* It takes every request, so civetweb's own handlers never see one. */
static int handle(struct mg_connection *connection) {
    const struct mg_request_info *request = mg_get_request_info(connection);
    const Server *server = request->user_data;
    const char *host = mg_get_header(connection, "Host");
    if (!host || !is_own_host(server, host))
        return refuse(connection, HTTP_FORBIDDEN,
                      "the Host is not this server's; use the URL that weft view printed");
    if (!is_own_origin(mg_get_header(connection, "Origin"), host))
        return refuse(connection, HTTP_FORBIDDEN, "the Origin is another site");
    const char *path = after_token(server->owner_token, request->local_uri);
    Authority authority = {strcmp(request->request_method, "POST") == 0, path != NULL};
    path = path ?: after_token(server->token, request->local_uri);
    if (!path)
        return refuse(connection, HTTP_FORBIDDEN,
                      "the token is missing or wrong; use the URL that weft view printed");
    if (strcmp(request->request_method, "GET") != 0 &&
        !(authority.is_post && strcmp(path, "api/control") == 0))
        return refuse(connection, HTTP_BAD_METHOD, "only GET is allowed, and POST for api/control");
    if (g_str_has_prefix(path, "api/"))
        return respond(connection,
                       server->app.respond(server->app.context, path + strlen("api/"),
                                           request->query_string ?: "", authority),
                       "application/json");
    const struct {
        const char *path;
        const char *type;
        const char *text;
    } assets[] = {
        {"", "text/html", viewer_html},
        {"viewer.js", "text/javascript", server->app.script},
        {"viewer.css", "text/css", server->app.style},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (strcmp(path, assets[i].path) == 0)
            return respond(connection,
                           (Response){HTTP_OK, g_bytes_new_static(assets[i].text, strlen(assets[i].text))},
                           assets[i].type);
    }
    return refuse(connection, HTTP_NOT_FOUND, "there is no such page");
}

static gboolean make_token(char *token, GError **error) {
    uint8_t bytes[TOKEN_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail(error, "cannot make a token: %s", g_strerror(errno));
    for (int i = 0; i < TOKEN_BYTES; i++)
        g_snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return TRUE;
}

static gboolean make_tokens(Server *server, GError **error) {
    if (!make_token(server->token, error))
        return FALSE;
    memcpy(server->owner_token, server->token, sizeof server->token);
    return !server->address || make_token(server->owner_token, error);
}

static char *host_and_port(const char *host, int port) {
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}

/* civetweb gets only a number, since its list of ports has a syntax of its own. */
static gboolean resolve(const char *address, char *number, size_t size, GError **error) {
    bool has_ipv6 = mg_check_feature(MG_FEATURES_IPV6);
    if (!has_ipv6 && strchr(address, ':') && g_hostname_is_ip_address(address))
        return fail(
            error,
            "cannot listen on %s: this machine's civetweb was built without IPv6; give an IPv4 address",
            address);
    struct addrinfo wanted = {.ai_family = has_ipv6 ? AF_UNSPEC : AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int status = getaddrinfo(address, NULL, &wanted, &found);
    if (status == 0) {
        status =
            getnameinfo(found->ai_addr, found->ai_addrlen, number, (socklen_t)size, NULL, 0, NI_NUMERICHOST);
        freeaddrinfo(found);
    }
    return status == 0 ||
           fail_usage(error, "cannot listen on '%s': %s; give an address of this machine, or 0.0.0.0 for all",
                      address, gai_strerror(status));
}

static gboolean listen_on(Server *server, int port, GError **error) {
    char number[NI_MAXHOST] = "127.0.0.1";
    if (server->address && !resolve(server->address, number, sizeof number, error))
        return FALSE;
    g_autofree char *place = host_and_port(number, port);
    const char *options[] = {"listening_ports",
                             place,
                             "num_threads",
                             "32",
                             "enable_keep_alive",
                             "yes",
                             "tcp_nodelay",
                             "1",
                             "max_request_size",
                             "131072",
                             "request_timeout_ms",
                             "10000",
                             "decode_query_string",
                             "no",
                             NULL};
    server->context = mg_start(&(struct mg_callbacks){.begin_request = handle}, server, options);
    struct mg_server_port bound;
    if (!server->context || mg_get_server_ports(server->context, 1, &bound) != 1)
        return fail(error,
                    "cannot listen on %s: the port is taken or reserved, or the address is not this "
                    "machine's; choose another with --port or --listen",
                    place);
    server->port = bound.port;
    server->loopback = g_str_equal(number, "127.0.0.1") ? "127.0.0.1"
                       : g_str_equal(number, "::1")     ? "[::1]"
                                                        : NULL;
    bool is_everywhere = strcmp(number, "0.0.0.0") == 0 || strcmp(number, "::") == 0;
    g_autofree char *host = host_and_port(is_everywhere ? g_get_host_name() : server->address ?: number, bound.port);
    server->url = g_strdup_printf("http://%s/%s/", host, server->token);
    server->owner_url = g_strdup_printf("http://%s/%s/", host, server->owner_token);
    return TRUE;
}

static Response respond_of_trace(void *api, const char *name, const char *query, Authority authority) {
    return api_respond(api, name, query, authority);
}

App trace_app(Api *api) {
    return (App){viewer_script, viewer_style, respond_of_trace, api};
}

Server *server_start(App app, const char *address, int port, GError **error) {
    Server *server = g_new(Server, 1);
    *server = (Server){.app = app, .address = g_strdup(address)};
    mg_init_library(0);
    if (make_tokens(server, error) && listen_on(server, port, error))
        return server;
    g_clear_pointer(&server->context, mg_stop);
    g_free(server->address);
    g_free(server);
    return NULL;
}

const char *server_url(const Server *server) {
    return server->url;
}

const char *server_owner_url(const Server *server) {
    return server->owner_url;
}

const char *server_loopback(const Server *server) {
    return server->loopback;
}

int server_port(const Server *server) {
    return server->port;
}
