/* Typed arrays that grow. Adding to one is inlined, which matters with tens of millions of items.
 */
#ifndef HEDDLE_CLI_LAB_READ_LIST_H
#define HEDDLE_CLI_LAB_READ_LIST_H

#include "../huge_pages.h"

#include <glib.h>
#include <stdint.h>

/* Zero is empty. Free `at` with g_free. */
#define LIST(type)          \
    struct {                \
        type *at;           \
        size_t count, room; \
    }

typedef LIST(uint32_t) index_list;

static inline void *list_grown(void *at, size_t *room, size_t item_size)
{
    *room = *room ? *room * 2 : 16;
    return with_huge_pages(g_realloc_n(at, *room, item_size), *room * item_size);
}

/* The item must not be read from the same list, which may move. */
#define list_add(list, ...)                                                         \
    do {                                                                            \
        if (G_UNLIKELY((list)->count == (list)->room))                              \
            (list)->at = list_grown((list)->at, &(list)->room, sizeof *(list)->at); \
        (list)->at[(list)->count] = __VA_ARGS__;                                    \
        (list)->count++;                                                            \
    } while (0)

/* Hands over the items, never as NULL. */
#define list_take(list) \
    g_realloc_n(g_steal_pointer(&(list)->at), (list)->count + 1, sizeof *(list)->at)

#endif
