/* Compressed siblings: which a file has, and which of them the client prefers. */
#include "files_private.h"

#include "../../net/text/text_private.h"

/* Of two that the client likes equally, the earlier is chosen. */
const oklo_file_coding oklo_file_codings[] = {{"br", ".br"}, {"gzip", ".gz"}, {"identity", ""}};

static int parse_weight(oklo_slice parameters) {
    while (parameters.size) {
        oklo_slice value = oklo_slice_trim(oklo_slice_cut(&parameters, ';'));
        if (!oklo_slice_is_nocase(oklo_slice_cut(&value, '='), "q"))
            continue;
        int weight = oklo_slice_is(oklo_slice_cut(&value, '.'), "1") ? 1000 : 0;
        for (int unit = 100; unit && value.size && oklo_is_digit(*value.data); unit /= 10) {
            weight += (*value.data - '0') * unit;
            oklo_slice_skip(&value, 1);
        }
        return weight;
    }
    return 1000;
}

int oklo_accept_weight(oklo_http_fields fields, const char *field, const char *name,
                       int otherwise) {
    oklo_slice wanted = oklo_slice_of(field);
    for (size_t i = 0; i < fields.count; i++) {
        if (!oklo_slice_equals_nocase(fields.items[i].name, wanted))
            continue;
        for (oklo_slice list = fields.items[i].value; list.size;) {
            oklo_slice item = oklo_slice_cut(&list, ',');
            oklo_slice listed = oklo_slice_trim(oklo_slice_cut(&item, ';'));
            if (oklo_slice_is_nocase(listed, name))
                return parse_weight(item);
            if (oklo_slice_is(listed, "*"))
                otherwise = parse_weight(item);
        }
    }
    return otherwise;
}

static bool has_weights(oklo_http_fields fields) {
    for (const oklo_http_field *field = fields.items; field < fields.items + fields.count; field++)
        if (field->name.size == strlen("Accept-Encoding") &&
            memchr(field->value.data, ';', field->value.size) &&
            oklo_slice_is_nocase(field->name, "Accept-Encoding"))
            return true;
    return false;
}

/* Identity is acceptable unless a weight refuses it (RFC 9110 12.5.3). */
int oklo_file_choose_coding(oklo_http_fields fields, unsigned siblings) {
    if (!siblings && !has_weights(fields))
        return OKLO_IDENTITY;
    int best = -1;
    for (int coding = 0, best_weight = 0; coding <= OKLO_IDENTITY; coding++) {
        bool is_identity = coding == OKLO_IDENTITY;
        if (!is_identity && !(siblings & 1U << coding))
            continue;
        int weight = oklo_accept_weight(fields, "Accept-Encoding", oklo_file_codings[coding].name,
                                        is_identity);
        if (weight > best_weight) {
            best = coding;
            best_weight = weight;
        }
    }
    return best;
}

char *oklo_file_sibling_path(char out[PATH_MAX + OKLO_SUFFIX_SIZE], const char *path, int coding) {
    *oklo_put_text(oklo_put(out, path, strnlen(path, PATH_MAX)), oklo_file_codings[coding].suffix) =
        '\0';
    return out;
}

unsigned oklo_file_find_siblings(const oklo_http_files_options *options, const char *path) {
    if (options->ignore_siblings || !(options->root || options->assets))
        return 0;
    unsigned found = 0;
    for (int coding = 0; coding < OKLO_IDENTITY; coding++) {
        char name[PATH_MAX + OKLO_SUFFIX_SIZE];
        oklo_file_sibling_path(name, path, coding);
        int error = options->assets
                        ? oklo_asset_find(&(const oklo_http_asset *){0}, options->assets, name)
                        : oklo_stat_beneath(options->root, name, &(struct stat){0}, 0);
        found |= (unsigned)!error << coding;
    }
    return found;
}
