#include "store/remote/http.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/system.h"
#include "store/remote/libcurl.h"
#include "store/store.h"

/* A connection takes up to three file descriptors, of the 1,024 that a process often has for all its sessions. */
enum { MOST_CONNECTIONS = 192, RESTING_CONNECTIONS = 64, MOST_BODY_BYTES = 64 << 20, TRANSFER_BYTES = 512 << 10 };

struct Http {
    pthread_mutex_t lock;
    CURL *idle[MOST_CONNECTIONS]; /* each keeps its connection open */
    size_t idle_count, busy_count;
    pthread_cond_t returned;
};

typedef struct {
    const Exchange *exchange;
    Reply *reply;
    CURL *handle;
    Arena *arena;
    Buffer *body;
    size_t sent_bytes, received_bytes;
    int64_t stall_ms, moved_ms, moved_bytes;
    bool has_stalled;
    bool is_in_head, has_head; /* the head is a reply's status line and headers */
    bool has_given_body;       /* to libcurl, on any of its tries */
} Transfer;

static void close_idle(Http *http, size_t kept_count)
{
    while (http->idle_count > kept_count)
        libcurl()->easy_cleanup(http->idle[--http->idle_count]);
}

static void free_http(void *http)
{
    close_idle(http, 0);
}

void http_rest(Http *http)
{
    pthread_mutex_lock(&http->lock);
    close_idle(http, RESTING_CONNECTIONS);
    pthread_mutex_unlock(&http->lock);
}

Status http_new(Http **out, Arena *arena, Error *error)
{
    if (!libcurl())
        return FAIL(error, STATUS_UNSUPPORTED, "object stores need %s, which can't be loaded; install libcurl",
                    platform_libcurl_name());
    ALLOC(*out, 1, arena, error);
    **out = (Http){.lock = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};
    return arena_defer(arena, free_http, *out, error);
}

static CURL *take_handle(Http *http, size_t most_busy)
{
    pthread_mutex_lock(&http->lock);
    while (http->busy_count >= most_busy)
        pthread_cond_wait(&http->returned, &http->lock);
    CURL *handle = http->idle_count ? http->idle[--http->idle_count] : NULL;
    handle = handle ? handle : libcurl()->easy_init();
    http->busy_count += handle != NULL;
    pthread_mutex_unlock(&http->lock);
    return handle;
}

static void return_handle(Http *http, CURL *handle)
{
    libcurl()->easy_reset(handle);
    pthread_mutex_lock(&http->lock);
    http->busy_count--;
    pthread_cond_broadcast(&http->returned);
    bool has_room = http->idle_count < MOST_CONNECTIONS;
    if (has_room)
        http->idle[http->idle_count++] = handle;
    pthread_mutex_unlock(&http->lock);
    if (!has_room)
        libcurl()->easy_cleanup(handle);
}

static Status keep_header(Transfer *transfer, Text line, Error *error)
{
    const char *colon = memchr(line.data, ':', line.size);
    if (!colon)
        return STATUS_OK;
    Text value = text_trim((Text){colon + 1, (size_t)(line.data + line.size - colon - 1)});
    char *name = arena_copy(transfer->arena, line.data, (size_t)(colon - line.data));
    StringPair header = {name, arena_copy(transfer->arena, value.data, value.size)};
    NEED(name && header.value, transfer->arena, error);
    for (; *name; name++)
        *name = (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
    PUSH(transfer->reply->headers, transfer->arena, error, header);
    return STATUS_OK;
}

/* libcurl also passes on the heads of interim replies, such as 100 Continue, and trailers. Only the last head counts.
 */
static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    Transfer *transfer = context;
    Text line = {data, one * size};
    Error ignored;
    if (text_starts_with(line, "HTTP/")) {
        transfer->reply->headers.count = 0;
        transfer->is_in_head = true;
        transfer->has_head = false;
    } else if (transfer->is_in_head && !text_trim(line).size) {
        transfer->is_in_head = false;
        transfer->has_head = true;
    } else if (transfer->is_in_head && keep_header(transfer, line, &ignored)) {
        return 0;
    }
    return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    Transfer *transfer = context;
    const Exchange *exchange = transfer->exchange;
    libcurl()->easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->reply->code);
    if (!exchange->into || transfer->reply->code >= 300) {
        buffer_append(transfer->body, data, size);
        return transfer->body->failed || transfer->body->size > MOST_BODY_BYTES ? 0 : size;
    }
    if (size > exchange->into_bytes - transfer->received_bytes)
        return 0;
    memcpy(exchange->into + transfer->received_bytes, data, size);
    transfer->received_bytes += size;
    return size;
}

static size_t on_upload(char *out, size_t one, size_t size, void *context)
{
    Transfer *transfer = context;
    Text body = transfer->exchange->body;
    size = MIN(one * size, body.size - transfer->sent_bytes);
    if (size)
        memcpy(out, body.data + transfer->sent_bytes, size);
    transfer->sent_bytes += size;
    transfer->has_given_body = true;
    return size;
}

/* libcurl sends a request again when a kept connection closes without a reply, though the first may have arrived. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
    Transfer *transfer = context;
    transfer->sent_bytes = 0;
    transfer->reply->was_repeated = transfer->has_given_body;
    return offset || origin != SEEK_SET ? CURL_SEEKFUNC_CANTSEEK : CURL_SEEKFUNC_OK;
}

/* Called at least once a second. */
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    Transfer *transfer = context;
    if (received + sent != transfer->moved_bytes) {
        transfer->moved_bytes = received + sent;
        transfer->moved_ms = clock_now_ms();
    }
    transfer->has_stalled = clock_now_ms() - transfer->moved_ms > transfer->stall_ms;
    return transfer->has_stalled || (transfer->exchange->stops && *transfer->exchange->stops);
}

Status http_settle_options(StorageOptions *options, Arena *arena, Error *error)
{
    if (options->user_agent && strpbrk(options->user_agent, "\r\n"))
        return FAIL(error, STATUS_INVALID, "the storage option user_agent holds a line break; remove it");
    if (!options->certificates && !option_is_on(options->no_system_certificates))
        options->certificates = platform_certificates();
    else if (!options->certificates && !options->proxy_certificate)
        return FAIL(error, STATUS_INVALID, "disable_system_certificates needs the storage option certificate_path too");
    if (!options->proxy_certificate)
        return STATUS_OK;
    if (!strstr(options->proxy_certificate, "-----BEGIN"))
        return FAIL(error, STATUS_INVALID,
                    "the storage option proxy_ca_certificate takes a certificate's PEM text, not the name of its file");
    /* A proxy that inspects traffic signs for the store too, so its authority is trusted beside the others. */
    Text others = {0};
    if (options->certificates)
        TRY(store_read_all(store_local(), options->certificates, &others, arena, error));
    NEED(options->trusted_pem = arena_printf(arena, "%s\n%.*s", options->proxy_certificate, TEXT_ARG(others)), arena,
         error);
    return STATUS_OK;
}

static void configure_trust(CURL *handle, const StorageOptions *options)
{
    if (options->certificates) {
        libcurl()->easy_setopt(handle, CURLOPT_CAINFO, options->certificates);
        libcurl()->easy_setopt(handle, CURLOPT_PROXY_CAINFO, options->certificates);
    }
    if (option_is_on(options->no_system_certificates))
        libcurl()->easy_setopt(handle, CURLOPT_CAPATH, NULL);
#if CURL_AT_LEAST_VERSION(7, 77, 0)
    if (options->trusted_pem) {
        struct curl_blob pem = {.data = (void *)options->trusted_pem, .len = strlen(options->trusted_pem)};
        libcurl()->easy_setopt(handle, CURLOPT_CAINFO_BLOB, &pem);
        libcurl()->easy_setopt(handle, CURLOPT_PROXY_CAINFO_BLOB, &pem);
    }
#endif
}

static void configure(Transfer *transfer, const StorageOptions *options, struct curl_slist *headers)
{
    const Exchange *exchange = transfer->exchange;
    CURL *handle = transfer->handle;
    libcurl()->easy_setopt(handle, CURLOPT_URL, exchange->url);
    libcurl()->easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    libcurl()->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    libcurl()->easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    libcurl()->easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl()->easy_setopt(handle, CURLOPT_USERAGENT,
                           options->user_agent ? options->user_agent : "shoal/" SHOAL_VERSION_TEXT);
    libcurl()->easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    libcurl()->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)option_ms(options->connect_timeout, 5000));
    libcurl()->easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)TRANSFER_BYTES);
    libcurl()->easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BYTES);
    configure_trust(handle, options);
    libcurl()->easy_setopt(handle, CURLOPT_PROXY, options->proxy_url);
    libcurl()->easy_setopt(handle, CURLOPT_NOPROXY, exchange->is_local ? "*" : options->proxy_excludes);
    libcurl()->easy_setopt(handle, CURLOPT_NOBODY, (long)!strcmp(exchange->method, "HEAD"));
    if (*exchange->method == 'P') {
        libcurl()->easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        libcurl()->easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)exchange->body.size);
    }
    libcurl()->easy_setopt(handle, CURLOPT_CUSTOMREQUEST, exchange->method);
    libcurl()->easy_setopt(handle, CURLOPT_READFUNCTION, on_upload);
    libcurl()->easy_setopt(handle, CURLOPT_READDATA, transfer);
    libcurl()->easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind);
    libcurl()->easy_setopt(handle, CURLOPT_SEEKDATA, transfer);
    libcurl()->easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    libcurl()->easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    libcurl()->easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    libcurl()->easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    libcurl()->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    libcurl()->easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
    libcurl()->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
}

static Status list_headers(struct curl_slist **out, const StringMap *headers, Arena *arena, Error *error)
{
    struct curl_slist *list = NULL;
    ALLOC(list, headers->count + 1, arena, error);
    for (size_t i = 0; i < headers->count; i++) {
        const StringPair *header = &headers->items[i];
        if (strpbrk(header->key, "\r\n") || strpbrk(header->value, "\r\n"))
            return FAIL(error, STATUS_INVALID, "a storage option or token holds a line break; remove it");
        NEED(list[i].data = arena_printf(arena, "%s: %s", header->key, header->value), arena, error);
        list[i].next = &list[i + 1];
    }
    list[headers->count].data = "Expect:"; /* which would cost a round trip */
    *out = list;
    return STATUS_OK;
}

/* The only time limit that libcurl is given is the one for connecting. */
static bool is_about_connecting(CURLcode code)
{
    return code == CURLE_URL_MALFORMAT || code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_COULDNT_RESOLVE_HOST ||
           code == CURLE_COULDNT_CONNECT || code == CURLE_SSL_CONNECT_ERROR || code == CURLE_OPERATION_TIMEDOUT;
}

static Status fail_transfer(const Transfer *transfer, CURLcode code, Error *error)
{
    Reply *reply = transfer->reply;
    Text host = url_host(transfer->exchange->url);
    /* The one proof is a body that libcurl never asked for. Its own count of bytes sent is always 0 in version 8.7, and
     * a failure to connect may be that of its second try.
     */
    reply->is_unsent = transfer->exchange->body.size && !transfer->has_given_body;
    if (code == CURLE_ABORTED_BY_CALLBACK && !transfer->has_stalled)
        return FAIL(error, STATUS_CANCELLED, "the statement was cancelled");
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return FAIL(error, STATUS_IO,
                    "the TLS certificate of %.*s can't be verified. If it is your own, give its authority in the "
                    "storage option certificate_path",
                    TEXT_ARG(host));
    TRY(buffer_check(transfer->body, error));
    if (code == CURLE_WRITE_ERROR)
        return FAIL(error, STATUS_IO, "%.*s sent more than was asked for", TEXT_ARG(host));
    reply->is_transient = code != CURLE_URL_MALFORMAT;
    return FAIL(error, STATUS_IO, "%s %.*s: %s. Check the endpoint and the network",
                is_about_connecting(code) ? "cannot reach" : "no whole reply came from", TEXT_ARG(host),
                transfer->has_stalled ? "it stalled" : libcurl()->easy_strerror(code));
}

Status http_send(Reply *out, Http *http, const StorageOptions *options, const Exchange *exchange, Arena *arena,
                 Error *error)
{
    *out = (Reply){.is_unsent = true};
    bool allows_http = exchange->is_local || option_is_on(options->allow_http);
    if (strncasecmp(exchange->url, "https://", 8) != 0 &&
        (strncasecmp(exchange->url, "http://", 7) != 0 || !allows_http))
        return FAIL(error, STATUS_INVALID,
                    "an endpoint must begin with https://. For plain http://, set the storage option allow_http");
    if (memchr(url_host(exchange->url).data, '@', url_host(exchange->url).size))
        return FAIL(error, STATUS_INVALID, "an endpoint can't hold a password; give it as a storage option");
    Transfer transfer = {.exchange = exchange,
                         .reply = out,
                         .arena = arena,
                         .stall_ms = option_ms(options->read_timeout, option_ms(options->timeout, 30000))};
    struct curl_slist *headers = NULL;
    TRY(list_headers(&headers, &exchange->headers, arena, error));
    TRY(buffer_in(&transfer.body, arena, error));
    NEED(transfer.handle = take_handle(http, (size_t)option_number(options->max_concurrency, MOST_CONNECTIONS)), arena,
         error);
    transfer.moved_ms = clock_now_ms();
    configure(&transfer, options, headers);
    CURLcode code = libcurl()->easy_perform(transfer.handle);
    libcurl()->easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &out->code);
    /* Some versions of libcurl are content with an interim reply, or with a head that was cut short. */
    if (!code && (!transfer.has_head || out->code < 200))
        code = CURLE_WEIRD_SERVER_REPLY;
    Status status = code ? fail_transfer(&transfer, code, error) : STATUS_OK;
    return_handle(http, transfer.handle);
    TRY(status);
    out->is_unsent = false;
    out->body = (Text){exchange->into, transfer.received_bytes};
    return exchange->into && out->code < 300 ? STATUS_OK : buffer_take_text(transfer.body, &out->body, arena, error);
}

void url_append(Buffer *out, const char *text, const char *kept)
{
    for (const char *at = text; *at; at++) {
        bool is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (is_letter || strchr("0123456789-._~", *at) || strchr(kept, *at))
            buffer_append_byte(out, *at);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*at);
    }
}

void url_append_query(Buffer *out, const StringMap *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        buffer_printf(out, "%s%s=", i ? "&" : "", pairs->items[i].key);
        url_append(out, pairs->items[i].value, "");
    }
}

Text url_host(const char *url)
{
    const char *start = strstr(url, "://");
    start = start ? start + 3 : url;
    return (Text){start, strcspn(start, "/?#")};
}

const char *url_find_in_host(const char *url, const char *part)
{
    Text host = url_host(url);
    const char *found = strcasestr(host.data, part);
    return found && found < host.data + host.size ? found : NULL;
}

bool http_parse_time(const char *text, int64_t *out_ms)
{
    struct tm time = {0}, zone = {0};
    if (!text)
        return false;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest) {
        *out_ms = libcurl()->getdate(text, NULL) * 1000;
        return *out_ms >= 0;
    }
    (void)strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    *out_ms = (timegm(&time) - zone.tm_gmtoff) * 1000;
    return true;
}

int64_t http_time_ms(const char *text)
{
    int64_t time_ms = 0;
    return http_parse_time(text, &time_ms) ? time_ms : 0;
}
