/* demo-server's /ws/chat. A broadcast group belongs to one loop, so each thread has a room, and
 * posts what is said in it to the others. */
#ifndef OKLO_HTTP_PROGRAMS_DEMO_SERVER_CHAT_H
#define OKLO_HTTP_PROGRAMS_DEMO_SERVER_CHAT_H

#include <oklo/http/broadcast.h>
#include <oklo/http/server.h>
#include <stdatomic.h>

typedef struct chat_room {
    struct chat_room *next; /* The rooms form a ring. */
    oklo_loop *loop;
    oklo_broadcast *group;
    atomic_size_t unread; /* Bytes that other threads have posted. */
} chat_room;

/* Adds the route, and puts the room in the ring of `first`, which may be the room itself. Open
 * every room before any loop runs. */
int open_chat_room(chat_room *room, chat_room *first, oklo_http_server *server);

/* Call it once its loop has stopped. What is posted afterwards is dropped at the loop's teardown.
 */
void close_chat_room(chat_room *room);

#endif
