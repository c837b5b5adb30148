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

void capture_await(const capture *self, const char *words)
{
    for (;; g_usleep(1000)) {
        g_autofree char *text = capture_peek(self);
        if (strstr(text, words))
            return;
    }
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
