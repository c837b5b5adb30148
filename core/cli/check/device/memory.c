/* Cases on allocation and copies. */
#include "cases.h"

#define SCRIBBLE 0x5A
#define ELEMENT_ALIGNMENT 16
#define MOST_TO_USE_UP (1 << 30)

/* Large, but well within the device. */
static size_t large_size(const rig *self, size_t most)
{
    uint64_t largest = self->desc.largest_allocation;
    uint64_t size = MIN(most, self->desc.memory_size / 4);
    return (size_t)MAX(largest ? MIN(size, largest / 2) : size, 1);
}

/* Other faults are left to the cases that follow. */
static const char *copies_end_first(rig *self)
{
    area *target = area_new(self, large_size(self, 2 << 20));
    size_t last = target->size - 1;
    target->expected[last] = (unsigned char)~SCRIBBLE;
    g_autofree unsigned char *source = g_memdup2(target->expected, target->size);
    rig_start_copy(self, area_copy(target, HD_QUEUE_IN, source));
    rig_drain(self, HD_QUEUE_IN);
    source[last] = SCRIBBLE;
    g_usleep(DAWDLE_US);

    g_autofree unsigned char *back = area_download(target);
    const volatile unsigned char *watched = &back[last];
    unsigned char at_first = *watched;
    if (at_first != target->expected[last])
        g_usleep(10 * DAWDLE_US);
    require(*watched == at_first, "a copy to the host went on after \"poll\" gave its outcome");
    require(at_first != SCRIBBLE,
            "a copy to the device read host memory after \"poll\" gave its outcome");
    return NULL;
}

static const char *copies_whole(rig *self)
{
    const size_t sizes[] = {4096, 1, 7, 65537, large_size(self, 1 << 20)};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        area_require_expected(area_of_noise(self, sizes[i]),
                              "copying a whole allocation in and out");
    return NULL;
}

static bool overlap(const area *a, const area *b)
{
    uintptr_t first = (uintptr_t)a->place.handle;
    uintptr_t second = (uintptr_t)b->place.handle;
    return first == second || (a->data && first < second + padded_size(b->home, b->size) &&
                               second < first + padded_size(a->home, a->size));
}

static void require_apart(const rig *self)
{
    for (guint i = 0; i < self->areas->len; i++) {
        const area *one = self->areas->pdata[i];
        require((uintptr_t)one->data % ELEMENT_ALIGNMENT == 0,
                "\"allocate\" gave an address that is not a multiple of %d", ELEMENT_ALIGNMENT);
        for (guint j = 0; j < i; j++)
            require(!overlap(one, self->areas->pdata[j]), "two allocations overlap");
    }
}

static const char *allocates_apart(rig *self)
{
    bool copies = !rig_works_in_place(self);
    for (size_t i = 0; i < 48; i++) {
        (copies ? area_of_noise : area_allocate)(self, i * i * 37 % 9001 + 1);
        if (i % 3 == 2)
            g_ptr_array_remove_index(self->areas, self->areas->len / 2);
        require_apart(self);
    }
    for (guint i = 0; copies && i < self->areas->len; i++)
        area_require_expected(self->areas->pdata[i], "copies into other allocations");
    return NULL;
}

static const char *reuses_memory(rig *self)
{
    if (self->desc.memory_size > MOST_TO_USE_UP)
        return "it has more than 1 GiB, which would take long to use up";
    size_t size = large_size(self, MOST_TO_USE_UP);
    for (uint64_t total = 0; total <= self->desc.memory_size; total += size)
        g_ptr_array_remove(self->areas, area_allocate(self, size));
    return NULL;
}

typedef struct shape {
    size_t width, rows, offset, pitch, host_offset, host_pitch;
} shape;

static void copy_rows(unsigned char *to, size_t to_pitch, const unsigned char *from,
                      size_t from_pitch, shape part)
{
    for (size_t row = 0; row < part.rows; row++)
        memcpy(to + row * to_pitch, from + row * from_pitch, part.width);
}

static void copy_both_ways(rig *self, shape part)
{
    /* Each side ends with the last row, as a device that rounds up to whole pitches forgets. */
    area *target = area_of_noise(self, part.offset + (part.rows - 1) * part.pitch + part.width);
    size_t host_size = part.host_offset + part.rows * part.host_pitch + 64;
    g_autofree unsigned char *host = g_malloc(host_size);
    fill_with_noise(host, host_size, UINT32_MAX);
    hd_copy copy = {.queue = HD_QUEUE_IN,
                    .width = part.width,
                    .rows = part.rows,
                    .host = host + part.host_offset,
                    .host_pitch = part.host_pitch,
                    .place = {target->place.handle, part.offset},
                    .pitch = part.pitch};
    char words[200];
    g_snprintf(
        words, sizeof words,
        "a copy in of %zu rows of %zu bytes, at offset %zu, with pitch %zu and host pitch %zu",
        part.rows, part.width, part.offset, part.pitch, part.host_pitch);
    rig_start_copy(self, copy);
    rig_drain(self, HD_QUEUE_IN);
    copy_rows(target->expected + part.offset, part.pitch, copy.host, part.host_pitch, part);
    area_require_expected(target, words);

    fill_with_noise(host, host_size, UINT32_MAX - 1);
    g_autofree unsigned char *expected = g_memdup2(host, host_size);
    copy.queue = HD_QUEUE_OUT;
    rig_start_copy(self, copy);
    rig_drain(self, HD_QUEUE_OUT);
    copy_rows(expected + part.host_offset, part.host_pitch, target->expected + part.offset,
              part.pitch, part);
    g_autofree char *out = g_strconcat("a copy out", words + strlen("a copy in"), NULL);
    require_same(host, expected, host_size, out);
}

static const char *copies_at_offsets(rig *self)
{
    static const shape shapes[] = {
        {256, 1, 512, 256, 0, 256}, {101, 1, 13, 101, 3, 101}, {1, 1, 4099, 1, 1, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        copy_both_ways(self, shapes[i]);
    return NULL;
}

static const char *copies_with_pitches(rig *self)
{
    static const shape shapes[] = {{64, 8, 0, 64, 0, 64},     {64, 8, 0, 64, 0, 256},
                                   {64, 8, 0, 256, 0, 64},    {33, 7, 5, 47, 1, 39},
                                   {16, 5, 1000, 24, 0, 100}, {1, 300, 2, 3, 0, 2},
                                   {100, 1, 0, 4096, 0, 500}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        copy_both_ways(self, shapes[i]);
    return NULL;
}

/* Each copy is shorter than the one before, and covers its end. */
static void copy_in_layers(rig *self, area *target, uint32_t queue_index, unsigned char *expected,
                           unsigned char *host, const unsigned char *source)
{
    size_t from = 0;
    for (size_t width = target->size; width; width /= 4, from += 3) {
        size_t to = target->size - width;
        size_t start = MIN(from, to);
        bool is_in = queue_index == HD_QUEUE_IN;
        hd_copy copy = area_copy(target, queue_index, host + (is_in ? start : to));
        copy.width = copy.pitch = copy.host_pitch = width;
        copy.place.offset = is_in ? to : start;
        memcpy(expected + to, source + start, width);
        rig_start_copy(self, copy);
    }
    rig_drain(self, queue_index);
}

static const char *copies_in_order(rig *self)
{
    area *target = area_new(self, large_size(self, 1 << 20));
    g_autofree unsigned char *host = g_memdup2(target->expected, target->size);
    copy_in_layers(self, target, HD_QUEUE_IN, target->expected, host, host);
    area_require_expected(target, "several copies in to the same bytes");
    g_autofree unsigned char *expected = g_memdup2(host, target->size);
    copy_in_layers(self, target, HD_QUEUE_OUT, expected, host, target->expected);
    require_same(host, expected, target->size, "several copies out to the same bytes");
    return NULL;
}

const check_case memory_cases[] = {
    {"copy-completion", "\"poll\" gives HD_BUSY until a copy has ended",
     .run_on_device = copies_end_first, .needs = NEEDS_OWN_MEMORY},
    {"copies", "What is copied in comes out again", .run_on_device = copies_whole,
     .needs = NEEDS_OWN_MEMORY},
    {"allocations", "Allocations are aligned for any element type, and do not overlap",
     .run_on_device = allocates_apart, .needs = NEEDS_QUEUES},
    {"release", "Memory that was released can be allocated again", .run_on_device = reuses_memory,
     .needs = NEEDS_QUEUES},
    {"copy-offsets", "A copy starts at its place's offset, and at any host address",
     .run_on_device = copies_at_offsets, .needs = NEEDS_OWN_MEMORY},
    {"copy-pitches", "A copy steps by each side's pitch, and leaves the bytes between rows alone",
     .run_on_device = copies_with_pitches, .needs = NEEDS_OWN_MEMORY},
    {"copy-order", "The copies of one queue run in order", .run_on_device = copies_in_order,
     .needs = NEEDS_OWN_MEMORY},
    {0},
};
