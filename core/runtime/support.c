#include "support.h"

bool array_grow(void *items, uint32_t *capacity, size_t needed, size_t item_size)
{
    size_t wanted = *capacity ? (size_t)*capacity * 2 : 4;
    if (wanted < needed)
        wanted = needed;
    if (wanted > UINT32_MAX || wanted > SIZE_MAX / item_size)
        return false;
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, wanted * item_size);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = (uint32_t)wanted;
    return true;
}
