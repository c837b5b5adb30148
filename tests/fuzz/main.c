/* libFuzzer's entry points. --target=NAME picks the parser. */
#include "target.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct {
    const char *option;
    fuzz_target *run;
} targets[] = {
    {"--target=checkpoint", fuzz_checkpoint},
    {"--target=config", fuzz_config},
    {"--target=dialect", fuzz_dialect},
    {"--target=estimates", fuzz_estimates},
    {"--target=gguf", fuzz_gguf},
    {"--target=machine", fuzz_machine},
    {"--target=market", fuzz_market},
    {"--target=record", fuzz_graph},
    {"--target=tokenizer", fuzz_tokenizer},
    {"--target=workflow", fuzz_graph},
};

/* For the examples' messages. */
const char program_name[] = "fuzz";

static fuzz_target *chosen;
static char path[32];
static char printed[1 << 16];
static FILE *capture, *real_stderr;

const char *messages(void)
{
    (void)fflush(capture);
    printed[CLAMP(ftell(capture), 0, (long)sizeof printed - 1)] = '\0';
    return printed;
}

void promise_broken(const char *promise)
{
    (void)fprintf(real_stderr, "%sbroken promise: %s\n", messages(), promise);
    abort();
}

static void remove_file(void)
{
    (void)unlink(path);
}

const char *as_file(const char *bytes, size_t size)
{
    remove_file(); /* some file systems flush a file that is truncated */
    FILE *file = fopen(path, "wx");
    promise(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0,
            "the working folder takes a file");
    return path;
}

bool names_a_line(const char *message, const char *name, const char *text, size_t size)
{
    const char *place = strstr(message, name);
    if (!place || place[strlen(name)] != ':')
        return false;
    char *rest = NULL;
    guint64 line = g_ascii_strtoull(place + strlen(name) + 1, &rest, 10), most = 1;
    for (size_t i = 0; i < size; i++)
        most += text[i] == '\n' || text[i] == '\r';
    return line >= 1 && line <= most && g_str_has_prefix(rest, ": ") && rest[2];
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    for (int word = 1; word < *argc; word++)
        for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
            if (g_str_equal((*argv)[word], targets[i].option))
                chosen = targets[i].run;
    if (!chosen) {
        (void)fputs("fuzz: give one of these:\n", stderr);
        for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
            (void)fprintf(stderr, "  %s\n", targets[i].option);
        exit(2);
    }
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    (void)snprintf(path, sizeof path, "./input-%d", (int)getpid());
    real_stderr = stderr;
    capture = fmemopen(printed, sizeof printed, "w");
    promise(capture && atexit(remove_file) == 0, "there is memory to start with");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *copy = memcpy(g_malloc0(size + 1), bytes, size);
    rewind(capture);
    stderr = capture;
    chosen(copy, size);
    stderr = real_stderr;
    return 0;
}
