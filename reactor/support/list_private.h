/* Intrusive circular lists. A list is a link that stands for its own two ends; a member that is in
 * no list has a null `next`, so zeroed memory is a valid unlinked member. */
#ifndef OKLO_REACTOR_SUPPORT_LIST_PRIVATE_H
#define OKLO_REACTOR_SUPPORT_LIST_PRIVATE_H

#include "../loop.h"

/* The body must not change the list. To run callbacks, move the list aside and pop from that. */
#define OKLO_LIST_EACH(link, list)                                                                 \
    for (oklo_link * (link) = (list)->next; (link) != (list); (link) = (link)->next)

/* The struct around the first or last member of a list that is not empty. */
#define OKLO_LIST_FIRST(list, type, member) OKLO_CONTAINER_OF((list)->next, type, member)
#define OKLO_LIST_LAST(list, type, member) OKLO_CONTAINER_OF((list)->previous, type, member)

static inline bool oklo_link_is_listed(const oklo_link *link) {
    return link->next != NULL;
}

static inline void oklo_list_init(oklo_link *list) {
    list->next = list->previous = list;
}

static inline bool oklo_list_is_empty(const oklo_link *list) {
    return list->next == list;
}

static inline void oklo_list_append(oklo_link *list, oklo_link *link) {
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

static inline void oklo_list_prepend(oklo_link *list, oklo_link *link) {
    oklo_list_append(list->next, link);
}

/* Harmless if the link is in no list. */
static inline void oklo_list_remove(oklo_link *link) {
    if (!oklo_link_is_listed(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = NULL;
}

/* Removes and returns the first member, or NULL. */
static inline oklo_link *oklo_list_pop(oklo_link *list) {
    oklo_link *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    first->next = NULL;
    return first;
}

/* Makes `to` a new list of all the members of `from`, which is left empty. */
static inline void oklo_list_move(oklo_link *to, oklo_link *from) {
    oklo_list_append(from, to);
    oklo_list_remove(from);
    oklo_list_init(from);
}

#endif
