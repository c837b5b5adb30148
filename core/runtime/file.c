#include "file.h"

#include "support.h"
#include "words.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_read(const char *path, size_t *size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat about;
    *size = fstat(file, &about) == 0 ? (size_t)about.st_size : 0;
    char *text = malloc(*size + 1);
    size_t length = 0;
    ssize_t count = text ? 1 : -1;
    while (count > 0 && length < *size && (count = read(file, text + length, *size - length)) > 0)
        length += (size_t)count;
    int cause = text ? errno : ENOMEM;
    close(file);
    if (count < 0) {
        free(text);
        errno = cause;
        return NULL;
    }
    *size = length;
    text[length] = '\0';
    return text;
}

bool file_make_folders(const char *path)
{
    char *folder = strdup(path);
    int cause = folder ? 0 : ENOMEM;
    for (char *slash = folder; !cause && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0700) != 0 && errno != EEXIST)
            cause = errno;
    }
    free(folder);
    errno = cause;
    return !cause;
}

static bool write_and_close(int file, const char *text)
{
    size_t length = strlen(text);
    errno = ENOSPC; /* for a short write */
    bool written = write(file, text, length) == (ssize_t)length;
    return close(file) == 0 && written;
}

bool file_replace(const char *path, const char *text, mode_t mode)
{
    char *draft = words_format("%s.%ld.%" PRIx64, path, (long)getpid(), clock_ns());
    errno = ENOMEM;
    int file = words_are_lost(text) || words_are_lost(draft)
                   ? -1
                   : open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool replaced = file >= 0 && write_and_close(file, text) && rename(draft, path) == 0;
    int cause = errno;
    if (!replaced && file >= 0)
        (void)unlink(draft);
    words_free(draft);
    errno = cause;
    return replaced;
}
