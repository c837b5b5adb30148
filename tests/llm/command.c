#include "command.h"

#include <glib/gstdio.h>
#include <math.h>
#include <sys/wait.h>

#define FORMATTED(format)                                     \
    va_list values;                                           \
    va_start(values, format);                                 \
    g_autofree char *text = g_strdup_vprintf(format, values); \
    va_end(values)

static char *folder;

void write_file(const char *path, const char *format, ...)
{
    FORMATTED(format);
    (void)g_remove(path); /* replacing it would wait for the disk */
    assert_true(g_file_set_contents(path, text, -1, NULL));
}

int enter_folder(void **state)
{
    (void)state;
    folder = g_dir_make_tmp("heddle-llm-XXXXXX", NULL);
    if (!folder || g_chdir(folder) != 0)
        return -1;
    write_file("run.conf", "devices = ({ plugin = \"cpu\"; workers = 2; });");
    return 0;
}

int leave_folder(void **state)
{
    (void)state;
    g_autoptr(GDir) files = folder ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name; files && (name = g_dir_read_name(files));)
        (void)g_remove(name);
    int failed = !files || g_chdir("/") != 0 || g_rmdir(folder) != 0;
    g_free(folder);
    return failed;
}

tiny *install_model(recipe wanted)
{
    tiny *model = tiny_new(wanted);
    tiny_save(model, "m.gguf");
    return model;
}

/* Standard output goes to the file `out`, since it may hold a NUL. */
static char *run(int status, const char *arguments)
{
    guard_against_hang("llm %s", arguments);
    g_autofree char *line = g_strdup_printf("HEDDLE_CONFIG=run.conf \"$0\" >out %s", arguments);
    char *words[] = {"/bin/sh", "-c", line, (BUILD_DIR "/llm"), NULL};
    char *messages = NULL;
    int ending = 0;
    assert_true(g_spawn_sync(NULL, words, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, &messages,
                             &ending, NULL));
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != status)
        fail_msg("llm %s: wait status %#x, where exit status %d was due: %s", arguments, ending,
                 status, messages);
    return messages;
}

static char *latest_output(void)
{
    char *output = NULL;
    assert_true(g_file_get_contents("out", &output, NULL, NULL));
    return output;
}

char *output_of(const char *format, ...)
{
    FORMATTED(format);
    g_free(run(0, text));
    return latest_output();
}

json_t *json_of(const char *format, ...)
{
    FORMATTED(format);
    g_autofree char *output = output_of("%s --json", text);
    json_error_t error;
    json_t *results = json_loads(output, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!results)
        fail_msg("%s in: %s", error.text, output);
    return results;
}

void assert_ends_with(int status, const char *message, const char *arguments)
{
    g_autofree char *messages = run(status, arguments);
    g_autofree char *output = latest_output();
    assert_contains(messages, message);
    assert_string_equal(output, "");
}

double number_in(const json_t *object, const char *key)
{
    assert_true(json_is_number(json_object_get(object, key)));
    return json_number_value(json_object_get(object, key));
}

json_t *sequence_in(const json_t *results, size_t index)
{
    json_t *sequence = json_array_get(json_object_get(results, "sequences"), index);
    assert_non_null(sequence);
    return sequence;
}

json_t *ids_in(const json_t *results, size_t index)
{
    json_t *ids = json_object_get(sequence_in(results, index), "ids");
    assert_true(json_array_size(ids) > 0);
    return ids;
}

static size_t append_ids(const json_t *array, int *ids, size_t count)
{
    assert_in_range(json_array_size(array), 1, TINY_CONTEXT + 1 - count);
    for (size_t i = 0; i < json_array_size(array); i++)
        ids[count++] = (int)json_integer_value(json_array_get(array, i));
    return count;
}

void assert_greedy(const tiny *model, const json_t *results, double tolerance)
{
    size_t sequences = MAX(json_array_size(json_object_get(results, "sequences")), 1);
    for (size_t index = 0; index < sequences; index++) {
        int ids[TINY_CONTEXT + 1] = {0};
        size_t given =
            append_ids(json_object_get(sequence_in(results, index), "prompt_ids"), ids, 0);
        size_t count = append_ids(ids_in(results, index), ids, given);
        g_autofree prediction *after = plain_predict(model, ids, count - 1);
        for (size_t at = given; at < count; at++)
            for (int other = 0; other < TINY_VOCABULARY; other++) {
                double lead = after[at - 1].surprise[ids[at]] - after[at - 1].surprise[other];
                if (!(lead <= tolerance))
                    fail_msg("sequence %zu has %d at %zu, but %d is likelier by %g", index, ids[at],
                             at, other, lead);
            }
    }
}

void assert_perplexity(const tiny *model, size_t context, const char *options, double tolerance)
{
    enum {
        CHUNKS = 2,
        BOS = 256
    };
    /* The last chunk is incomplete. */
    int ids[(CHUNKS + 1) * TINY_CONTEXT] = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = model->is.adds_bos; i < (CHUNKS + 1) * context - 1; i++)
        g_string_append_c(text, (char)(ids[i] = (int)('!' + i * i % 89)));
    write_file("text", "%s\n", text->str);
    double sum = 0;
    double squares = 0;
    double count = 0;
    for (int *chunk = ids; chunk < ids + CHUNKS * context; chunk += context) {
        chunk[0] = model->is.adds_bos ? BOS : chunk[0];
        g_autofree prediction *after = plain_predict(model, chunk, context - 1);
        for (size_t at = context / 2; at + 1 < context; at++) {
            double surprise = after[at].surprise[chunk[at + 1]];
            sum += surprise, squares += surprise * surprise, count++;
        }
    }
    double perplexity = exp(sum / count);
    double error = perplexity * sqrt((squares / count - pow(sum / count, 2)) / (count - 1));
    g_autoptr(json_t) found =
        json_of("m.gguf --perplexity text --context %zu %s", context, options);
    assert_int_equal(number_in(found, "chunks"), CHUNKS);
    assert_int_equal(number_in(found, "scored_tokens"), count);
    assert_float_equal(number_in(found, "perplexity") / perplexity, 1, tolerance);
    assert_float_equal(number_in(found, "standard_error") / error, 1, 2 * tolerance);
}
