#include "paged.h"

void paged_init(paged *self)
{
    self->file = scratch_create();
    for (size_t place = 0; place < CACHED_PAGES; place++)
        self->numbers[place] = place;
}

void paged_free(const paged *self)
{
    scratch_free(&self->file);
}

void paged_load(paged *self, uint64_t number)
{
    size_t place = number % CACHED_PAGES;
    char *page = self->pages[place];
    if (self->changed[place])
        scratch_write(&self->file, self->numbers[place] * PAGE_BYTES, page, PAGE_BYTES);
    scratch_read(&self->file, number * PAGE_BYTES, page, PAGE_BYTES);
    self->numbers[place] = number;
    self->changed[place] = false;
}
