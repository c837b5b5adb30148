/* Writes the fuzzer's first inputs into a folder. */
#include "gguf/samples.h"

int main(int argc, char **argv)
{
    if (argc != 2) {
        g_printerr("usage: seeds FOLDER\n");
        return 2;
    }
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        g_autoptr(GByteArray) file = sample_file(i);
        g_autofree char *path = g_strdup_printf("%s/seed-%zu.gguf", argv[1], i);
        g_autoptr(GError) error = NULL;
        if (!g_file_set_contents(path, (const char *)file->data, file->len, &error)) {
            g_printerr("seeds: %s\n", error->message);
            return 1;
        }
    }
    return 0;
}
