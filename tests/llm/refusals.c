/* Models, texts and options that the example must refuse, and what it says. */
#include "command.h"

#include <math.h>
#include <unistd.h>

static const recipe llama = {"llama", .type = HD_F32};

static void assert_model_refused(tiny *model, const char *message)
{
    tiny_save(model, "m.gguf");
    tiny_free(model);
    assert_ends_with(2, message, "m.gguf -p a");
}

static void bad_metadata_is_named(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"general.architecture", "'gemma'", "m.gguf: the architecture \"gemma\" is unknown"},
        {"general.architecture", "'a\\u001b[2J\\n'", "the architecture \"a?[2J?\" is unknown"},
        {"general.architecture", NULL, "general.architecture"},
        {"llama.expert_count", "uint32 8", "llama.expert_count asks for a mixture of experts"},
        {"llama.attention.causal", "false", "not causal"},
        {"llama.attention.sliding_window", "uint32 64", "a sliding window"},
        {"llama.rope.scaling.type", "'yarn'", "llama.rope.scaling.type is \"yarn\""},
        {"llama.rope.scaling.factor", "-2.0", "llama.rope.scaling.factor is -2"},
        {"llama.rope.scaling.factor", "1e-38", "give pair 0 a frequency of 1e+38"},
        {"llama.rope.freq_base", "nan", "llama.rope.freq_base is nan"},
        {"llama.rope.dimension_count", "uint32 18", "llama.rope.dimension_count"},
        {"llama.rope.dimension_count", "uint32 7", "is 7, but RoPE turns pairs"},
        {"llama.block_count", NULL, "llama.block_count"},
        {"llama.block_count", "'two'", "llama.block_count"},
        {"llama.block_count", "uint32 4000000000", "4000000000"},
        {"llama.block_count", "uint32 1000", "\"blk.2.attn_norm.weight\" is missing"},
        {"llama.block_count", "uint32 1", "has no place in the llama model"},
        {"llama.context_length", "uint32 0", "llama.context_length"},
        {"llama.embedding_length", "uint32 66", "a width of 66 is not 4 whole heads"},
        {"llama.embedding_length", "uint32 128",
         "is 270 by 64, but the metadata calls for 270 by 128"},
        {"llama.attention.head_count", "uint32 0", "llama.attention.head_count"},
        {"llama.attention.head_count_kv", "uint32 3", "is 3, which does not divide the 4 heads"},
        {"llama.attention.key_length", "uint32 512", "llama.attention.key_length"},
        {"llama.attention.value_length", "uint32 8", "is 8, but must equal a key's length, 16"},
        {"llama.attention.layer_norm_rms_epsilon", NULL, "layer_norm_rms_epsilon"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        tiny *model = tiny_new(llama);
        tiny_set_key(model, cases[i][0], cases[i][1]);
        assert_model_refused(model, cases[i][2]);
    }
}

static void neutral_metadata_is_accepted(void **state)
{
    (void)state;
    g_autoptr(tiny) model = tiny_new(llama);
    tiny_set_key(model, "llama.expert_count", "uint32 0");
    tiny_set_key(model, "llama.attention.causal", "true");
    tiny_set_key(model, "llama.rope.scaling.type", "'none'");
    tiny_set_key(model, "llama.rope.scaling.factor", "8.0");
    tiny_save(model, "m.gguf");
    assert_perplexity(model, 20, "", 1e-4);
}

static void bad_tensors_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        hd_type type;
        size_t rows, columns;
        const char *message;
    } cases[] = {
        {"token_embd.weight", HD_F32, 0, 0, "is missing"},
        {"blk.1.ffn_down.weight", HD_F32, 0, 0, "is missing"},
        {"token_embd.weight", HD_F32, 260, 64,
         "is 260 by 64, but the metadata calls for 270 by 64"},
        {"blk.0.ffn_up.weight", HD_F32, 64, 96, "is 64 by 96, but the metadata calls for 96 by 64"},
        {"blk.0.attn_k.bias", HD_F32, 0, 64, "is 64, but the metadata calls for 32"},
        {"blk.0.attn_norm.weight", HD_F16, 0, 64, "is f16, but must be f32"},
        {"output.weight", HD_I8, 270, 64, "is i8, but must be f32, f16, bf16 or quantised"},
        {"blk.0.attn_q_norm.weight", HD_F32, 0, 16, "has no place in the llama model"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        tiny *model = tiny_new(llama);
        tiny_set_tensor(model, cases[i].name, cases[i].type, cases[i].rows, cases[i].columns);
        g_autofree char *message =
            g_strdup_printf("m.gguf: the tensor \"%s\" %s", cases[i].name, cases[i].message);
        assert_model_refused(model, message);
    }
    tiny *model = tiny_new((recipe){"llama", .has_rope_divisors = true});
    tiny_values(model, "rope_freqs.weight")[3] = 0;
    assert_model_refused(model, "\"rope_freqs.weight\" give pair 3 a frequency of inf");
    tiny_free(install_model(llama));
    assert_int_equal(truncate("m.gguf", 100000), 0);
    assert_ends_with(2, "m.gguf: ", "m.gguf -p a");
}

static void damaged_weights_fail_the_job(void **state)
{
    (void)state;
    g_autoptr(tiny) model = tiny_new(llama);
    tiny_values(model, "blk.0.ffn_down.weight")[5] = NAN;
    tiny_save(model, "m.gguf");
    write_file("text", "12345678");
    assert_ends_with(1, "not finite", "m.gguf -p a");
    assert_ends_with(1, "not finite", "m.gguf -p a --temp 1");
    assert_ends_with(1, "not finite", "m.gguf --perplexity text --context 8");
}

static void bad_requests_are_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"-p a", "name a model's GGUF file"},
        {"absent.gguf -p a", "absent.gguf: "},
        {"m.gguf", "give -p TEXT"},
        {"m.gguf -p two words", "\"words\" follows \"m.gguf\""},
        {"m.gguf -p a --bench", "give a prompt or --bench, not both"},
        {"m.gguf --bench -n 5", "are for a prompt, not for --bench"},
        {"m.gguf --tokenize text --isa avx2", "not for --tokenize"},
        {"m.gguf -p a -n 0", "\"0\" is not a positive whole number"},
        {"m.gguf -p a --temp -1", "--temp: \"-1\" is not a number from 0 up"},
        {"m.gguf -p a --temp nan", "--temp: \"nan\""},
        {"m.gguf -p a --temp 0,5", "--temp: \"0,5\""},
        {"m.gguf -p a --cache-type q8_0", "\"q8_0\" is not f16, f32 or bf16"},
        {"m.gguf -p a --isa mmx", "--isa: "},
        {"m.gguf -p ''", "the prompt is empty"},
        {"m.gguf -p a -p 12345 --context 4",
         "prompt 2: the prompt has 5 tokens, but the context holds only 4"},
        {"m.gguf -f text", "text: the prompt has 161 tokens, but the context holds only 160"},
        {"m.gguf -f absent", "absent: cannot open the file"},
        {"m.gguf -f .", ".: cannot read the file"},
        {"m.gguf --tokenize - <wide", "standard input: the text is UTF-16"},
        {"m.gguf --perplexity latin",
         "latin: warning: this is not UTF-8 text; it has 0xe9 at byte 3"},
        {"m.gguf --perplexity - <unmarked", "it has 0x00 at byte 1"},
        {"m.gguf --perplexity text --context 200", "has 161 tokens, but a chunk needs 200"},
        {"m.gguf --perplexity text --context 2", "a context of at least 3"},
        {"m.gguf --bench", "--prefill is 512 tokens, but the context holds only 160"},
        {"m.gguf --bench --prefill 0 --decode 0", "nothing is timed"},
    };
    tiny_free(install_model(llama));
    write_file("text", "%161s", "");
    write_file("wide", "\xff\xfe");
    write_file("latin", "caf\xe9");
    assert_true(g_file_set_contents("unmarked", "a\0b", 4, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_ends_with(2, cases[i][1], cases[i][0]);
    g_autofree char *help = output_of("-n 7 --help");
    assert_contains(help, "Usage: heddle run llm", "-n, --tokens N", "each (default 128)");
    if (access("/dev/full", W_OK) == 0)
        assert_ends_with(1, "cannot write the results: No space left", "m.gguf -p a >/dev/full");
}

static void a_cache_must_fit_in_memory(void **state)
{
    (void)state;
    tiny_free(install_model(llama));
    g_autoptr(GString) arguments = g_string_new("m.gguf --context 16777216 -n 16777216");
    size_t prompts = rounds_of(1000);
    for (size_t i = 0; i < prompts; i++)
        g_string_append(arguments, " -pa");
    g_autofree char *message = g_strdup_printf("a cache of %zu tokens", prompts * 16777216);
    assert_ends_with(2, message, arguments->str);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_metadata_is_named),
        cmocka_unit_test(neutral_metadata_is_accepted),
        cmocka_unit_test(bad_tensors_are_named),
        cmocka_unit_test(damaged_weights_fail_the_job),
        cmocka_unit_test(bad_requests_are_explained),
        cmocka_unit_test(a_cache_must_fit_in_memory),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
