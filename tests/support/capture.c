#include "capture.h"

#include "harness.h"

#include <unistd.h>

capture capture_begin(void)
{
    capture self = {.original = dup(STDERR_FILENO)};
    int file = g_file_open_tmp("heddle-stderr-XXXXXX", &self.path, NULL);
    assert_true(self.original >= 0 && file >= 0);
    assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
    close(file);
    return self;
}

char *capture_peek(const capture *self)
{
    char *text = NULL;
    return g_file_get_contents(self->path, &text, NULL, NULL) ? text : g_strdup("");
}

char *capture_end(capture *self)
{
    dup2(self->original, STDERR_FILENO);
    close(self->original);
    char *text = capture_peek(self);
    unlink(self->path);
    g_free(self->path);
    return text;
}
