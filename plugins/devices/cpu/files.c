#include "files.h"

#include <stdlib.h>

FILE *open_in(const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    return fopen(path, "re");
}

char *next_line(FILE *file)
{
    char *line = NULL;
    size_t capacity = 0;
    if (file && getline(&line, &capacity, file) >= 0)
        return g_strchomp(line);
    free(line);
    return NULL;
}

char *first_line(const char *folder, const char *name)
{
    g_autoptr(FILE) file = open_in(folder, name);
    return next_line(file);
}
