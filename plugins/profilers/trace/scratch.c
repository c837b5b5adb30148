#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

static const char *folder(void)
{
    const char *chosen = g_getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

scratch scratch_create(void)
{
    char *path = g_build_filename(folder(), "heddle-trace-XXXXXX", NULL);
    scratch self = {.descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600)};
    if (self.descriptor < 0 || unlink(path) != 0)
        self.error = errno;
    g_free(path);
    return self;
}

void scratch_free(const scratch *self)
{
    if (self->descriptor >= 0)
        close(self->descriptor);
}

bool scratch_write(scratch *self, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !self->error;) {
        ssize_t written = pwrite(self->descriptor, (const char *)bytes + done, size - done,
                                 (off_t)(offset + done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            self->error = errno;
    }
    return !self->error;
}

void scratch_read(scratch *self, uint64_t offset, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got =
            pread(self->descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got > 0) {
            done += (size_t)got;
        } else if (errno != EINTR) {
            self->error = self->error ? self->error : errno;
            done = 0;
            break;
        }
    }
    memset((char *)bytes + done, 0, size - done);
}

hd_status scratch_fail(const hd_host *host, int error)
{
    return host->fail(host, HD_IO, "cannot use a temporary file in '%s' (see TMPDIR): %s", folder(),
                      g_strerror(error));
}
