/* Finds the URL in each row of a list. The rows up to the first URL settle whether the list is
 * plain or a table, and only another header changes that. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_ROWS_H
#define OKLO_HTTP_PROGRAMS_CRAWL_ROWS_H

#include "cells.h"

/* Zeroed, but for `is_csv`, before the first row. */
typedef struct list_layout {
    bool is_csv;          /* The file's name says so. */
    bool settled;         /* A URL has been found. */
    bool has_title;       /* A row has been passed over. */
    bool declared;        /* The separator is that of a "sep=" line. */
    char separator;       /* NUL in a plain list. Until it is settled, that of the header. */
    char suspect;         /* In a plain list, a mark that may be a separator after all. */
    bool may_be_title;    /* The header reads as a sentence, or an empty row follows it. */
    size_t width;         /* The cells in the header, or else in the first row. */
    size_t column;        /* Of the URLs, from 0. */
    heading_rank heading; /* Of that column. */
    bool tied;            /* Another column's heading ranks as high. */
} list_layout;

/* Whether a row that begins so is a comment. */
bool row_is_comment(const list_layout *layout, oklo_slice row);

/* Whether a quote that follows this much of a row begins a cell, which may hold line breaks. */
bool row_opens_quote(const list_layout *layout, oklo_slice before);

/* Returns why the row is refused, or NULL. *url is the URL, or what to show with the refusal. It
 * is empty for a row that has nothing to fetch. */
const char *row_read(list_layout *layout, oklo_slice row, list_cell *url);

#endif
