/* Reading certificates and keys, in whatever form their files have them. */
#include "openssl_private.h"

#include <openssl/store.h>
#include <openssl/ui.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE = 4 * 1024 * 1024 };

typedef struct password {
    const char *text;
    bool was_needed;
} password;

int oklo_openssl_fail(char *reason, int error, const char *path, const char *cause) {
    if (reason)
        snprintf(reason, OKLO_OPENSSL_REASON_SIZE, "%.400s: %s", path,
                 cause ? cause : oklo_strerror(error));
    return error;
}

static int give_password(char *buffer, int size, int is_writing, void *context) {
    (void)is_writing;
    password *given = context;
    given->was_needed = true;
    int length = given->text ? snprintf(buffer, (size_t)size, "%s", given->text) : -1;
    return length < size ? length : -1;
}

/* Adds the certificates to the chain, and takes a key unless there is one. Returns how many
 * certificates it has added or had already. */
static size_t decode(const char *bytes, size_t size, password *given,
                     oklo_openssl_identity *found) {
    BIO *input = BIO_new_mem_buf(bytes, (int)size);
    UI_METHOD *asker = input ? UI_UTIL_wrap_read_pem_callback(give_password, 0) : NULL;
    OSSL_STORE_CTX *store =
        asker ? OSSL_STORE_attach(input, "file", NULL, NULL, asker, given, NULL, NULL, NULL) : NULL;
    size_t count = 0;
    while (store && !OSSL_STORE_eof(store)) {
        long position = BIO_tell(input);
        OSSL_STORE_INFO *item = OSSL_STORE_load(store);
        if (!item && BIO_tell(input) == position)
            break;
        X509 *certificate = item ? OSSL_STORE_INFO_get0_CERT(item) : NULL;
        count += certificate && X509_add_cert(found->chain, certificate,
                                              X509_ADD_FLAG_UP_REF | X509_ADD_FLAG_NO_DUP);
        if (item && !found->key && OSSL_STORE_INFO_get_type(item) == OSSL_STORE_INFO_PKEY)
            found->key = OSSL_STORE_INFO_get1_PKEY(item);
        OSSL_STORE_INFO_free(item);
    }
    OSSL_STORE_close(store);
    UI_destroy_method(asker);
    BIO_free(input);
    return count;
}

/* The decoder cannot tell a broken certificate from the comments that files have between them. */
static size_t count_pem_certificates(const char *text) {
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    size_t count = 0;
    for (const char *at = text; (at = strstr(at, begin)); at++)
        count += at == text || at[-1] == '\n';
    return count;
}

static int read_file(const char *path, const char *secret, oklo_openssl_identity *found,
                     char *reason) {
    FILE *file = fopen(path, "re");
    if (!file)
        return oklo_openssl_fail(reason, -errno, path, NULL);
    char *bytes = calloc(1, MAX_FILE + 2);
    size_t size = bytes ? fread(bytes, 1, MAX_FILE + 1, file) : 0;
    int error = ferror(file) ? -errno : size > MAX_FILE ? -EFBIG : 0;
    fclose(file);
    password given = {.text = secret};
    const char *cause = NULL;
    if (!bytes || (!found->chain && !(found->chain = sk_X509_new_null())))
        error = -ENOMEM;
    else if (!error && decode(bytes, size, &given, found) < count_pem_certificates(bytes))
        cause = "holds a certificate that is damaged or cut short";
    if (given.was_needed && !found->key)
        cause = secret ? "the password is wrong" : "is encrypted, and no password was given";
    if (bytes)
        OPENSSL_cleanse(bytes, size);
    free(bytes);
    return error || cause ? oklo_openssl_fail(reason, error ? error : -EINVAL, path, cause) : 0;
}

/* What the two files hold is pooled, so neither their order nor that of the chain matters. */
int oklo_openssl_load_identity(SSL_CTX *context, const oklo_openssl_options *options,
                               oklo_openssl_identity *identity, char *reason) {
    if (!options || !options->certificate)
        return oklo_openssl_fail(reason, -EINVAL, "certificate", "no file was given");
    const char *path = options->certificate, *key = options->key ? options->key : path;
    int error = read_file(key, options->password, identity, reason);
    if (!error && strcmp(key, path) != 0)
        error = read_file(path, options->password, identity, reason);
    if (error)
        return error;
    if (!sk_X509_num(identity->chain))
        return oklo_openssl_fail(reason, -EINVAL, path, "holds no certificate");
    if (!identity->key)
        return oklo_openssl_fail(reason, -EINVAL, key, "holds no private key");
    for (int i = 0; !identity->certificate && i < sk_X509_num(identity->chain); i++)
        if (X509_check_private_key(sk_X509_value(identity->chain, i), identity->key))
            identity->certificate = sk_X509_delete(identity->chain, i);
    if (!identity->certificate)
        return oklo_openssl_fail(reason, -EINVAL, key, "the key does not match the certificate");
    /* What OpenSSL would refuse at every connection, such as a short key, is refused here. */
    SSL *trial = SSL_new(context);
    if (!trial ||
        SSL_use_cert_and_key(trial, identity->certificate, identity->key, identity->chain, 1) != 1)
        error = oklo_openssl_fail(reason, trial ? -EINVAL : -ENOMEM, path,
                                  ERR_reason_error_string(ERR_peek_last_error()));
    SSL_free(trial);
    return error;
}

static int trust(const oklo_openssl *tls, const char *path, char *reason) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return SSL_CTX_load_verify_dir(tls->context, path)
                   ? 0
                   : oklo_openssl_fail(reason, -ENOMEM, path, NULL);
    oklo_openssl_identity found = {0};
    int error = read_file(path, NULL, &found, reason);
    if (!error && !sk_X509_num(found.chain))
        error = oklo_openssl_fail(reason, -EINVAL, path, "holds no certificate");
    for (X509 *issuer; (issuer = sk_X509_pop(found.chain)); X509_free(issuer))
        if (!error && (!X509_STORE_add_cert(SSL_CTX_get_cert_store(tls->context), issuer) ||
                       (!tls->is_client && !SSL_CTX_add_client_CA(tls->context, issuer))))
            error = oklo_openssl_fail(reason, -ENOMEM, path, NULL);
    sk_X509_free(found.chain);
    EVP_PKEY_free(found.key);
    return error;
}

/* Whoever starts a set-user-ID program does not choose what it trusts. */
static const char *variable(const char *name) {
    const char *value = OPENSSL_issetugid() ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

int oklo_openssl_load_trusted(const oklo_openssl *tls, const char *path, char *reason) {
    const char *file = path ? path : variable("SSL_CERT_FILE");
    const char *directories = path ? NULL : variable("SSL_CERT_DIR");
    if (directories ? !SSL_CTX_load_verify_dir(tls->context, directories)
                    : !file && !SSL_CTX_set_default_verify_paths(tls->context))
        return oklo_openssl_fail(reason, -ENOMEM, "OpenSSL", NULL);
    return file ? trust(tls, file, reason) : 0;
}
