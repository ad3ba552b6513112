/* The route for static files: from a request's path to a file under the root. */
#include "../files.h"

#include "../../net/text/text_private.h"
#include "../server/extension_private.h"
#include "files_private.h"

#include <unistd.h>

/* One block, with the options' strings behind it. */
typedef struct file_server {
    oklo_http_files_options options;
    oklo_file_cache cache;
} file_server;

/* ---- Finding ---- */

/* Relative links in an index need the slash. The Location is relative too: one built from a path
 * such as "//example.com" would name another host. */
static void redirect_to_folder(oklo_http_request *request) {
    oklo_slice name = request->head->path;
    for (oklo_slice rest = name; rest.size;)
        name = oklo_slice_cut(&rest, '/');
    oklo_slice query = request->head->query;
    char *location = oklo_loop_allocate(request->loop, name.size + query.size + sizeof ".//?");
    if (location) {
        char *out = oklo_put_text(oklo_put_slice(oklo_put_text(location, "./"), name), "/");
        if (query.data)
            oklo_put_slice(oklo_put_text(out, "?"), query);
    }
    int error = location ? oklo_http_add_field(request, "Location", location) : -ENOMEM;
    oklo_loop_free(request->loop, location);
    oklo_http_respond_text(request, error ? 503 : 301, NULL);
}

static int status_for(int error) {
    switch (error) {
    case OKLO_EESCAPE:
        return 400;
    case -EACCES:
    case -EPERM:
        return 403;
    case -ENOENT:
    case -ENOTDIR:
    case -EISDIR:
    case -ELOOP:
    case -ENXIO: /* A socket or a device. */
    case -ENODEV:
    case -ENAMETOOLONG: /* A name that the file system cannot hold. */
    case -ERANGE:
    case -EILSEQ:
    case -EINVAL:
        return 404;
    default:
        return error == -EIO ? 500 : 503;
    }
}

/* The router does not take %2F for a slash, so decoding it could get round a more specific route.
 */
static bool has_encoded_slash(oklo_slice path) {
    return memchr(path.data, '%', path.size) &&
           (memmem(path.data, path.size, "%2f", 3) || memmem(path.data, path.size, "%2F", 3));
}

/* Errors: those of opening and loading the file; -EISDIR for a folder. */
static int load(oklo_served_file **file, oklo_loop *loop, const oklo_http_files_options *options,
                const char *path) {
    int fd = oklo_open_beneath(options->root, path, options->serve_hidden);
    if (fd < 0)
        return fd;
    struct stat status;
    int error = fstat(fd, &status) < 0 ? -errno : 0;
    if (!error && !S_ISREG(status.st_mode))
        error = S_ISDIR(status.st_mode) ? -EISDIR : -ENOENT;
    if (!error) {
        const char *type = options->media_type ? options->media_type(path) : NULL;
        error = oklo_served_file_create(file, loop, fd, &status, path,
                                        type ? type : oklo_file_media_type(path));
    }
    if (!*file || (*file)->fd < 0)
        close(fd);
    return error;
}

static int serve_path(oklo_http_request *request, file_server *self, const char *path) {
    oklo_served_file *cached = oklo_file_cache_find(&self->cache, self->options.root, path,
                                                    oklo_request_predates_turn(request));
    if (cached) {
        oklo_file_send(request, cached, self->options.cache_control);
        return 0;
    }
    if (oklo_file_has_other_route(request, self->options.root, self->options.index))
        return -ENOENT;
    oklo_served_file *file = NULL;
    int error = load(&file, request->loop, &self->options, path);
    if (file && !oklo_file_send(request, file, self->options.cache_control) &&
        !oklo_file_cache_keep(&self->cache, file))
        oklo_served_file_free(file);
    return error;
}

static void serve(oklo_http_request *request, void *context) {
    file_server *self = context;
    char path[PATH_MAX];
    size_t index_size = strlen(self->options.index) + 1;
    ssize_t size = has_encoded_slash(request->head->path)
                       ? -ENOENT
                       : oklo_http_parameter(request, "*", path, sizeof path - index_size);
    bool names_folder = size == 0 || (size > 0 && path[size - 1] == '/');
    if (names_folder)
        memcpy(path + size, self->options.index, index_size);
    int error = size < 0 ? (int)size : serve_path(request, self, path);
    if (error == -EISDIR && !names_folder)
        redirect_to_folder(request);
    else if (error)
        oklo_http_respond_text(request, status_for(error), NULL);
}

static void free_file_server(oklo_loop *loop, void *context) {
    oklo_file_cache_clear(&((file_server *)context)->cache);
    oklo_loop_free(loop, context);
}

/* ---- Setting up ---- */

static int check_options(const char *pattern, const oklo_http_files_options *options) {
    struct stat status;
    if (!options->root || !pattern || !strchr(pattern, '*') || strlen(options->index) > NAME_MAX)
        return -EINVAL;
    if (options->cache_control && !oklo_http_is_value(oklo_slice_of(options->cache_control)))
        return OKLO_EFIELD;
    if (stat(options->root, &status) < 0)
        return -errno;
    return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

/* Appends a string, with its NUL, and returns the copy. */
static const char *keep(char **out, const char *text) {
    const char *copy = *out;
    *out = oklo_put(*out, text, strlen(text) + 1);
    return copy;
}

int oklo_http_route_files(oklo_http_server *server, const char *pattern,
                          const oklo_http_files_options *options) {
    oklo_http_files_options given = *options;
    given.index = given.index ? given.index : "index.html";
    int error = check_options(pattern, &given);
    if (error)
        return error;
    /* The root is made absolute, since a daemon may change its working directory. */
    char base[PATH_MAX] = "";
    if (given.root[0] != '/' && !getcwd(base, sizeof base))
        return -errno;
    size_t size = sizeof(file_server) + strlen(base) + strlen(given.root) + strlen(given.index) +
                  (given.cache_control ? strlen(given.cache_control) : 0) + 4;
    file_server *self = oklo_loop_allocate(oklo_http_server_loop(server), size);
    if (!self)
        return -ENOMEM;
    oklo_http_files_options *copy = &self->options;
    *copy = given;
    char *out = oklo_put_text(oklo_put_text((char *)(self + 1), base), *base ? "/" : "");
    copy->root = (char *)(self + 1);
    keep(&out, given.root);
    copy->index = keep(&out, given.index);
    copy->cache_control = given.cache_control ? keep(&out, given.cache_control) : NULL;
    return oklo_server_add_route(
        server, "GET", pattern,
        (oklo_route_action){serve, self, free_file_server, OKLO_ROUTE_NEEDS_DESCRIPTORS});
}
