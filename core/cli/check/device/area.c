#include "area.h"

#include "../step.h"

/* Host memory is aligned for its elements, and no further. */
#define MISALIGNMENT 8

size_t padded_size(const rig *home, size_t size)
{
    size_t alignment = MAX(home->desc.alignment, 1);
    return (size + alignment - 1) / alignment * alignment + home->desc.tail_padding;
}

static area *add_area(rig *home, size_t size)
{
    area *self = g_new(area, 1);
    *self = (area){.home = home, .size = size};
    g_ptr_array_add(home->areas, self);
    return self;
}

area *area_allocate(rig *home, size_t size)
{
    area *self = add_area(home, size);
    size_t padded = padded_size(home, size);
    hd_status status = IN_SLOT(
        "allocate", home->table.allocate(home->state, home->index, padded, &self->place.handle));
    require(status == HD_OK, "\"allocate\" of %zu bytes gave %s", padded, explain(status));
    require(self->place.handle, "\"allocate\" gave a null handle");
    self->needs_release = true;
    self->data = home->desc.flags & HD_DEVICE_ADDRESSES ? self->place.handle : NULL;
    return self;
}

static area *area_in_place(rig *home, size_t size)
{
    area *self = add_area(home, size);
    self->host_memory = g_malloc(size + MISALIGNMENT);
    self->data = self->host_memory + MISALIGNMENT;
    self->place.handle = self->data;
    self->needs_release = home->desc.queue_count && home->table.import;
    if (self->needs_release) {
        hd_status status = IN_SLOT(
            "import", home->table.import(home->state, home->index, self->data, size, &self->place));
        require(status == HD_OK, "\"import\" of %zu bytes gave %s", size, explain(status));
    }
    return self;
}

area *area_new(rig *home, size_t size)
{
    area *self = (rig_works_in_place(home) ? area_in_place : area_allocate)(home, size);
    self->expected = g_malloc(size);
    fill_with_noise(self->expected, size, home->areas->len);
    return self;
}

area *area_of_noise(rig *home, size_t size)
{
    area *self = area_new(home, size);
    area_upload(self);
    return self;
}

void area_free(void *self)
{
    area *doomed = self;
    rig *home = doomed->home;
    if (doomed->needs_release)
        IN_SLOT("release", home->table.release(home->state, home->index, doomed->place.handle));
    g_free(doomed->host_memory);
    g_free(doomed->expected);
    g_free(doomed);
}

hd_copy area_copy(const area *self, uint32_t queue_index, void *host)
{
    return (hd_copy){.queue = queue_index,
                     .width = self->size,
                     .rows = 1,
                     .host = host,
                     .host_pitch = self->size,
                     .place = self->place,
                     .pitch = self->size};
}

void area_upload(area *self)
{
    if (self->host_memory) {
        memcpy(self->host_memory + MISALIGNMENT, self->expected, self->size);
        return;
    }
    rig_start_copy(self->home, area_copy(self, HD_QUEUE_IN, self->expected));
    rig_drain(self->home, HD_QUEUE_IN);
}

unsigned char *area_download(area *self)
{
    if (self->host_memory)
        return g_memdup2(self->data, self->size);
    unsigned char *bytes = g_malloc0(self->size);
    rig_start_copy(self->home, area_copy(self, HD_QUEUE_OUT, bytes));
    rig_drain(self->home, HD_QUEUE_OUT);
    return bytes;
}

void require_same(const void *actual, const void *expected, size_t size, const char *after)
{
    if (memcmp(actual, expected, size) == 0)
        return;
    size_t first = size;
    size_t wrong = 0;
    for (size_t i = size; i-- > 0;) {
        if (((const char *)actual)[i] != ((const char *)expected)[i]) {
            first = i;
            wrong++;
        }
    }
    broken("after %s, %zu of %zu bytes were wrong, starting with byte %zu", after, wrong, size,
           first);
}

void area_require_expected(area *self, const char *after)
{
    g_autofree unsigned char *actual = area_download(self);
    require_same(actual, self->expected, self->size, after);
}

view view_of_all(area *within)
{
    return (view){within, 0, within->size, 1, within->size, 1, within->size};
}

hd_operand view_operand(view part, unsigned char *base)
{
    return (hd_operand){base ? base + part.offset : NULL,
                        part.width,
                        part.rows,
                        part.pitch,
                        part.planes,
                        part.plane_pitch};
}
