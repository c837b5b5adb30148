#include "source.h"

#include "error.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

hd_status source_too_large(const char *name)
{
    return error_set(HD_BAD_CONFIG, "%s: a configuration may not be larger than %zu MiB", name,
                     CONFIG_MAX_BYTES >> 20);
}

static hd_status unreadable(const char *path, const char *cause)
{
    return error_set(HD_IO, "%s: cannot read the configuration: %s", path, cause);
}

static hd_status read_bytes(int file, const char *path, GString *bytes)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return unreadable(path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return unreadable(path, S_ISDIR(status.st_mode) ? "it is a directory"
                                                        : "it is not a regular file");
    while (bytes->len <= CONFIG_MAX_BYTES) {
        char block[4096];
        ssize_t count = read(file, block, sizeof block);
        if (count == 0)
            return HD_OK;
        if (count > 0)
            g_string_append_len(bytes, block, count);
        else if (errno != EINTR)
            return unreadable(path, g_strerror(errno));
    }
    return source_too_large(path);
}

static hd_status decode_utf16(const char *path, GString *bytes)
{
    if (!g_str_has_prefix(bytes->str, "\xFF\xFE") && !g_str_has_prefix(bytes->str, "\xFE\xFF"))
        return HD_OK;
    gsize length;
    g_autofree char *text =
        g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, &length, NULL);
    if (!text)
        return error_set(HD_BAD_CONFIG, "%s:1: cannot read this as UTF-16; save it as UTF-8", path);
    g_string_append_len(g_string_truncate(bytes, 0), text, (gssize)length);
    return HD_OK;
}

static hd_status refuse_nul(const char *path, const GString *bytes)
{
    if (strlen(bytes->str) == bytes->len)
        return HD_OK;
    unsigned line = 1;
    for (const char *at = bytes->str; *at; at++)
        line += *at == '\n';
    return error_set(HD_BAD_CONFIG, "%s:%u: a NUL byte; save the file as UTF-8 text", path, line);
}

hd_status source_read(const char *path, char **text)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return unreadable(path, g_strerror(errno));
    GString *bytes = g_string_new("");
    hd_status status = read_bytes(file, path, bytes);
    close(file);
    if (status == HD_OK)
        status = decode_utf16(path, bytes);
    if (status == HD_OK)
        status = refuse_nul(path, bytes);
    *text = g_string_free(bytes, status != HD_OK);
    return status;
}
