/* Media types by file extension, and whether a text may be called UTF-8. */
#include "files_private.h"

#include "../../net/text.h"
#include "../wire/wire_private.h"

static const struct {
    const char *extension, *type;
} types[] = {
    {"html", "text/html; charset=utf-8"},
    {"htm", "text/html; charset=utf-8"},
    {"css", "text/css; charset=utf-8"},
    {"js", "text/javascript; charset=utf-8"},
    {"mjs", "text/javascript; charset=utf-8"},
    {"json", "application/json"},
    {"map", "application/json"},
    {"webmanifest", "application/manifest+json"},
    {"yaml", "application/yaml"},
    {"yml", "application/yaml"},
    {"txt", "text/plain; charset=utf-8"},
    {"md", "text/markdown; charset=utf-8"},
    {"csv", "text/csv; charset=utf-8"},
    {"vtt", "text/vtt; charset=utf-8"},
    {"ics", "text/calendar; charset=utf-8"},
    {"xml", "application/xml"},
    {"xhtml", "application/xhtml+xml"},
    {"rss", "application/rss+xml"},
    {"atom", "application/atom+xml"},
    {"svg", "image/svg+xml"},
    {"png", "image/png"},
    {"jpg", "image/jpeg"},
    {"jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"webp", "image/webp"},
    {"avif", "image/avif"},
    {"bmp", "image/bmp"},
    {"tif", "image/tiff"},
    {"tiff", "image/tiff"},
    {"ico", "image/vnd.microsoft.icon"},
    {"woff", "font/woff"},
    {"woff2", "font/woff2"},
    {"ttf", "font/ttf"},
    {"otf", "font/otf"},
    {"wasm", "application/wasm"},
    {"pdf", "application/pdf"},
    {"epub", "application/epub+zip"},
    {"zip", "application/zip"},
    {"gz", "application/gzip"},
    {"tar", "application/x-tar"},
    {"mp3", "audio/mpeg"},
    {"ogg", "audio/ogg"},
    {"wav", "audio/wav"},
    {"m4a", "audio/mp4"},
    {"aac", "audio/aac"},
    {"flac", "audio/flac"},
    {"opus", "audio/ogg"},
    {"mp4", "video/mp4"},
    {"webm", "video/webm"},
    {"mov", "video/quicktime"},
    {"ogv", "video/ogg"},
    {"m3u8", "application/vnd.apple.mpegurl"},
    {"ts", "video/mp2t"},
    {"mpd", "application/dash+xml"},
    {"m4s", "video/iso.segment"},
};

const char *oklo_file_media_type(const char *path) {
    const char *dot = strrchr(path, '.');
    oklo_slice extension = oklo_slice_of(dot ? dot + 1 : "");
    for (size_t i = 0; i < OKLO_COUNT(types); i++)
        if (oklo_slice_is_nocase(extension, types[i].extension))
            return types[i].type;
    return NULL;
}

static bool mentions(oklo_slice text, const char *word) {
    while (text.size && !oklo_slice_starts_with_nocase(text, word))
        oklo_slice_skip(&text, 1);
    return text.size;
}

static bool declares_other_charset(const char *type, oklo_slice text) {
    if (oklo_slice_starts_with_nocase(text, "@charset"))
        return !mentions(oklo_slice_cut(&text, ';'), "utf-8");
    for (bool is_page = strstr(type, "html"); is_page && text.size;) {
        oklo_slice_cut(&text, '<');
        if (!oklo_slice_starts_with_nocase(text, "meta"))
            continue;
        oklo_slice tag = oklo_slice_cut(&text, '>');
        if (mentions(tag, "charset"))
            return !mentions(tag, "utf-8");
    }
    return false;
}

/* A browser believes the field rather than the file, and with neither it seldom guesses UTF-8. */
oklo_slice oklo_file_fit_charset(const char *type, oklo_slice start) {
    /* The last character may have been cut short. */
    for (int i = 0; i < 4 && start.size && !oklo_is_ascii(start.data[start.size - 1]); i++)
        if ((start.data[--start.size] & 0xc0) == 0xc0)
            break;
    bool is_utf8 = oklo_text_is_utf8(start) && !declares_other_charset(type, start);
    return oklo_slice_make(type, strcspn(type, is_utf8 ? "" : ";"));
}
