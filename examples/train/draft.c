#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40
#define PERMISSIONS 0777

/* realpath would refuse a link to a file that is still to be made. */
static char *follow_links(const char *path)
{
    char *target = g_strdup(path);
    for (int i = 0; i < MOST_LINKS; i++) {
        g_autofree char *link = g_file_read_link(target, NULL);
        if (!link)
            break;
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(folder, link, NULL);
    }
    return target;
}

static bool is_same_node(const char *path, const char *other)
{
    struct stat one, two;
    return stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

bool is_same_file(const char *path, const char *other)
{
    if (!path || !other)
        return false;
    g_autofree char *one = follow_links(path);
    g_autofree char *two = follow_links(other);
    g_autofree char *folder = g_path_get_dirname(one);
    g_autofree char *other_folder = g_path_get_dirname(two);
    g_autofree char *name = g_path_get_basename(one);
    g_autofree char *other_name = g_path_get_basename(two);
    return is_same_node(path, other) ||
           (strcmp(name, other_name) == 0 && is_same_node(folder, other_folder));
}

static void fail(draft *self, const char *cause)
{
    if (self->result == FINE)
        complain((place){.name = self->path}, "cannot write the file: %s", cause);
    self->result = JOB_FAILED;
}

static void open_temporary(draft *self, const char *path)
{
    *self = (draft){path, .target = follow_links(path)};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        fail(self, S_ISDIR(old.st_mode) ? "it is a folder" : "it is a pipe or a device");
    else if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
        fail(self, strerror(errno));
    if (self->result != FINE)
        return;
    char *name = g_strconcat(self->target, ".partial-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        fail(self, strerror(errno));
        g_free(name);
        return;
    }
    self->temporary = name;
    if (exists) /* some file systems have no permissions */
        (void)fchmod(descriptor, old.st_mode & PERMISSIONS);
    if (!(self->file = fdopen(descriptor, "wb"))) {
        fail(self, strerror(errno));
        close(descriptor);
    }
}

outcome draft_check_path(const char *path)
{
    draft trial;
    open_temporary(&trial, path);
    outcome result = trial.result == FINE ? FINE : BAD_INPUT;
    draft_finish(&trial, JOB_FAILED);
    return result;
}

void draft_begin(draft *self, const char *path, GChecksum *checksum, const hd_gguf_new_key *keys,
                 size_t key_count, const hd_gguf_new_tensor *tensors, size_t tensor_count)
{
    open_temporary(self, path);
    self->checksum = checksum;
    void *header = NULL;
    size_t size = 0;
    if (hd_gguf_make_header(keys, key_count, tensors, tensor_count, &header, &size) == HD_OK)
        draft_add(self, header, size);
    else
        fail(self, hd_last_error()->message);
    free(header);
}

void draft_add(draft *self, const void *bytes, size_t size)
{
    if (!self->file || self->result != FINE || !size)
        return;
    if (fwrite(bytes, 1, size, self->file) != size)
        fail(self, strerror(errno));
    if (self->checksum)
        g_checksum_update(self->checksum, bytes, (gssize)size);
    self->size += size;
}

void draft_add_floats(draft *self, const float *values, size_t count)
{
    bool is_finite = true;
    for (size_t i = 0; i < count; i++)
        is_finite &= isfinite(values[i]) != 0;
    if (!is_finite)
        fail(self, "the model's numbers are no longer finite; try a lower --rate");
    draft_add(self, values, count * sizeof *values);
}

void draft_end_tensor(draft *self)
{
    static const char zeros[HD_GGUF_ALIGNMENT];
    draft_add(self, zeros, -self->size % sizeof zeros);
}

static bool reaches_disk(int descriptor)
{
#ifdef F_FULLFSYNC /* on macOS, fsync leaves it in the drive's cache */
    if (fcntl(descriptor, F_FULLFSYNC) == 0)
        return true;
#endif
    /* Some file systems have nothing to synchronise. */
    return fsync(descriptor) == 0 || errno == EINVAL;
}

/* Makes the new name outlast a loss of power. A folder may be writable but not readable. */
static void synchronise_folder(draft *self)
{
    g_autofree char *folder = g_path_get_dirname(self->target);
    int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    if (!reaches_disk(descriptor))
        fail(self, strerror(errno));
    close(descriptor);
}

outcome draft_finish(draft *self, outcome so_far)
{
    if (so_far != FINE)
        self->result = so_far;
    if (self->file && self->result == FINE &&
        (fflush(self->file) != 0 || !reaches_disk(fileno(self->file))))
        fail(self, strerror(errno));
    if (self->file && fclose(self->file) != 0)
        fail(self, strerror(errno));
    if (self->temporary && self->result == FINE && rename(self->temporary, self->target) != 0)
        fail(self, strerror(errno));
    if (self->temporary && self->result == FINE)
        synchronise_folder(self);
    else if (self->temporary)
        unlink(self->temporary);
    g_free(self->temporary);
    g_free(self->target);
    return self->result;
}
