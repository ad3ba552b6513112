#include "chat.h"

#include <oklo/http/websocket.h>
#include <stdlib.h>

enum { MAX_UNREAD = 64 * 1024 * 1024, TRY_AGAIN_LATER = 1013 };

/* A message on its way to another thread. */
typedef struct letter {
    oklo_post post;
    chat_room *room;
    oklo_broadcast_message message;
    char data[];
} letter;

static void on_letter(oklo_loop *loop, oklo_post *post) {
    (void)loop;
    letter *arrived = OKLO_CONTAINER_OF(post, letter, post);
    if (arrived->room->group)
        oklo_broadcast_send(arrived->room->group, &arrived->message);
    arrived->room->unread -= sizeof *arrived + arrived->message.data.size;
    free(arrived);
}

static int post_letter(chat_room *room, const oklo_broadcast_message *message) {
    size_t size = sizeof(letter) + message->data.size;
    letter *copy = room->unread < MAX_UNREAD ? malloc(size) : NULL;
    if (!copy)
        return -ENOMEM;
    *copy = (letter){.room = room, .message = *message};
    copy->message.data.data = copy->data;
    if (message->data.size)
        memcpy(copy->data, message->data.data, message->data.size);
    room->unread += size;
    oklo_loop_post(room->loop, &copy->post, on_letter);
    return 0;
}

static void on_chat_message(oklo_websocket *websocket, oklo_slice data, bool is_text,
                            void *context) {
    chat_room *here = context;
    oklo_broadcast_message message = {.data = data, .is_binary = !is_text};
    int error = oklo_broadcast_send(here->group, &message);
    for (chat_room *room = here->next; !error && room != here; room = room->next)
        error = post_letter(room, &message);
    if (error)
        oklo_websocket_close(websocket, TRY_AGAIN_LATER, NULL);
}

static void on_chat_open(oklo_websocket *websocket, const oklo_http_request *request, void *room) {
    (void)request;
    if (oklo_websocket_join(websocket, ((chat_room *)room)->group))
        oklo_websocket_close(websocket, TRY_AGAIN_LATER, NULL);
}

int open_chat_room(chat_room *room, chat_room *first, oklo_http_server *server) {
    static const oklo_websocket_handler chat = {.on_open = on_chat_open,
                                                .on_message = on_chat_message};
    room->loop = oklo_http_server_loop(server);
    room->next = first->next;
    first->next = room;
    int error = oklo_broadcast_create(&room->group, room->loop, NULL);
    return error ? error : oklo_http_route_websocket(server, "/ws/chat", &chat, room);
}

void close_chat_room(chat_room *room) {
    if (room->group)
        oklo_broadcast_destroy(room->group);
    room->group = NULL;
}
