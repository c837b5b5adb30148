/* Continues one or more prompts together. */
#include "../common/clock.h"
#include "../common/random.h"
#include "report.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct sequence {
    id_list prompt;
    id_list made;
    text words;
    size_t printed; /* bytes of the words */
    uint64_t random_state;
    const char *stop; /* why it has ended, or NULL */
} sequence;

typedef struct generation {
    session *with;
    sequence *sequences;
    size_t count;
    size_t *lengths; /* the most tokens that each is fed */
    token *tokens;   /* for the next call of the engine */
    bool runs_ahead; /* choosing a token submits the next step */
    size_t streamed; /* the sequences that are printed in full */
    size_t prefill_tokens, decode_tokens;
    double prefill_seconds, decode_seconds;
} generation;

static outcome read_prompt(const session *with, const struct mention *given, place source,
                           id_list *ids)
{
    text input = {0};
    outcome result = FINE;
    if (given->option->letter == 'f') {
        result = text_read(&input, given->text);
        text_drop_last_newline(&input);
    } else if (!text_append(&input, given->text, strlen(given->text))) {
        result = job_failed("out of memory for a prompt");
    }
    if (result == FINE)
        result = session_encode(with, source, &input, ENCODE_BOS | ENCODE_SPECIALS, ids);
    free(input.data);
    return result;
}

static outcome prepare_sequence(generation *self, size_t index)
{
    const session *with = self->with;
    const struct mention *given = &with->wanted->prompts.items[index];
    sequence *one = &self->sequences[index];
    char label[32];
    (void)snprintf(label, sizeof label, "prompt %zu", index + 1);
    place source = given->option->letter == 'f' ? text_source(given->text)
                                                : (place){.name = self->count > 1 ? label : NULL};
    outcome result = read_prompt(with, given, source, &one->prompt);
    size_t length = one->prompt.count;
    if (result != FINE)
        return result;
    if (!length)
        return bad_input(source, "the prompt is empty, and the model adds no token to begin with");
    if (length > with->context)
        return bad_input(source, "the prompt has %zu tokens, but the context holds only %zu",
                         length, with->context);
    /* The last token that is made is never fed. */
    size_t fed = with->wanted->new_tokens - 1;
    fed = fed < with->context - length ? fed : with->context - length;
    self->lengths[index] = length + fed;
    self->prefill_tokens += length;
    one->random_state = with->wanted->seed + index;
    one->made.items = malloc((fed + 1) * sizeof *one->made.items);
    return one->made.items ? FINE : job_failed("out of memory for %zu tokens", fed + 1);
}

/* Each prompt's last token goes to the end, where the outputs are. */
static void list_prompts(generation *self)
{
    token *next = self->tokens;
    token *last = self->tokens + self->prefill_tokens - self->count;
    for (uint32_t index = 0; index < self->count; index++) {
        const id_list *prompt = &self->sequences[index].prompt;
        for (size_t i = 0; i < prompt->count; i++)
            *(i + 1 < prompt->count ? next++ : last++) = (token){prompt->items[i], index};
    }
}

static outcome extend(const session *with, sequence *one, int32_t id)
{
    const request *wanted = with->wanted;
    bool starts_text = !one->made.count && one->prompt.count == 1 &&
                       one->prompt.items[0] == tokenizer_bos(with->words);
    one->made.items[one->made.count++] = id;
    if (!wanted->ignore_eos && tokenizer_ends_generation(with->words, id)) {
        one->stop = "eos";
        return FINE;
    }
    if (one->made.count == wanted->new_tokens)
        one->stop = "length";
    else if (one->prompt.count + one->made.count > with->context)
        one->stop = "context";
    hd_gguf_string piece = tokenizer_decode(with->words, id, starts_text ? DECODE_FIRST : 0);
    return text_append(&one->words, piece.data, piece.size)
               ? FINE
               : job_failed("out of memory for the text");
}

/* Takes the outputs, which are those of the unfinished sequences in order, and lists the tokens of
 * the next step. */
static outcome choose_tokens(generation *self, size_t *count)
{
    engine *runner = &self->with->runner;
    *count = 0;
    for (uint32_t index = 0, output = 0; index < self->count; index++) {
        sequence *one = &self->sequences[index];
        if (one->stop)
            continue;
        int32_t id = 0;
        bool goes_on = one->prompt.count + one->made.count < self->lengths[index];
        outcome result =
            outcome_of(self->runs_ahead ? engine_continue(runner, goes_on, &id)
                                        : engine_choose(runner, output++,
                                                        random_fraction(&one->random_state), &id));
        if (result != FINE || (result = extend(self->with, one, id)) != FINE)
            return result;
        if (!one->stop)
            self->tokens[(*count)++] = (token){id, index};
    }
    return FINE;
}

static void print_heading(const generation *self, size_t index)
{
    if (self->count > 1 && index < self->count)
        printf("%s==> %zu <==\n", index ? "\n" : "", index + 1);
}

/* A sequence's text waits until those before it have ended. */
static outcome stream(generation *self)
{
    while (self->streamed < self->count) {
        sequence *one = &self->sequences[self->streamed];
        if (one->printed < one->words.size)
            one->printed +=
                text_print(stdout, one->words.data + one->printed, one->words.size - one->printed,
                           one->stop ? PRINT_ALL : PRINT_SO_FAR);
        if (!one->stop)
            break;
        putchar('\n');
        print_heading(self, ++self->streamed);
    }
    return flush_results();
}

static outcome run(generation *self)
{
    engine *runner = &self->with->runner;
    bool json = self->with->wanted->json;
    size_t count = 0;
    list_prompts(self);
    double start = seconds_now();
    outcome result =
        outcome_of(engine_feed(runner, self->tokens, self->prefill_tokens, self->count));
    if (result == FINE)
        result = choose_tokens(self, &count);
    double middle = seconds_now();
    if (result == FINE && !json)
        print_heading(self, 0);
    while (result == FINE && (json || (result = stream(self)) == FINE) && count) {
        self->decode_tokens += count;
        if (!self->runs_ahead)
            result = outcome_of(engine_step(runner, self->tokens, count));
        if (result == FINE)
            result = choose_tokens(self, &count);
    }
    self->prefill_seconds = middle - start;
    self->decode_seconds = seconds_now() - middle;
    return result;
}

static void print_json(const generation *self)
{
    const session *from = self->with;
    report_begin(from);
    results_real(from->wanted->json, "temperature", from->wanted->temperature);
    results_count(from->wanted->json, "seed", from->wanted->seed);
    printf(", \"sequences\": [");
    for (size_t i = 0; i < self->count; i++) {
        const sequence *one = &self->sequences[i];
        printf("%s{\"prompt_ids\": ", i ? ", " : "");
        print_ids(&one->prompt, true);
        printf(", \"ids\": ");
        print_ids(&one->made, true);
        printf(", \"text\": ");
        text_print(stdout, one->words.data, one->words.size, PRINT_JSON);
        printf(", \"stop\": \"%s\"}", one->stop);
    }
    putchar(']');
    report_rate(from, "prefill", self->prefill_tokens, self->prefill_seconds);
    report_rate(from, "decode", self->decode_tokens, self->decode_seconds);
    results_end(from->wanted->json);
}

static void print_remarks(const generation *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->sequences[i].stop && strcmp(self->sequences[i].stop, "context") == 0)
            complain((place){0}, "sequence %zu has filled the context of %zu tokens", i + 1,
                     self->with->context);
    if (isatty(STDERR_FILENO))
        complain(
            (place){0}, "read %zu tokens at %.0f a second, and decoded %zu at %.1f",
            self->prefill_tokens, per_second((double)self->prefill_tokens, self->prefill_seconds),
            self->decode_tokens, per_second((double)self->decode_tokens, self->decode_seconds));
}

static outcome prepare(generation *self)
{
    for (size_t i = 0; i < self->count; i++) {
        outcome result = prepare_sequence(self, i);
        if (result != FINE)
            return result;
    }
    self->tokens = calloc(self->prefill_tokens + 1, sizeof *self->tokens);
    if (!self->tokens)
        return job_failed("out of memory for %zu tokens", self->prefill_tokens);
    double temperature = self->with->wanted->temperature;
    self->runs_ahead = self->count == 1 && temperature <= 0;
    engine_plan plan = {self->lengths, self->count, .outputs = self->runs_ahead ? 2 : self->count,
                        .end = temperature > 0 ? END_IN_PROBABILITIES : END_IN_CHOICE,
                        .temperature = temperature};
    return session_start(self->with, plan);
}

outcome generate(session *self)
{
    size_t count = self->wanted->prompts.count;
    generation work = {self, calloc(count, sizeof(sequence)), count,
                       .lengths = calloc(count, sizeof(size_t))};
    outcome result = work.sequences && work.lengths ? prepare(&work)
                                                    : job_failed("out of memory for the sequences");
    if (result == FINE)
        result = run(&work);
    if (result == FINE)
        (self->wanted->json ? print_json : print_remarks)(&work);
    for (size_t i = 0; work.sequences && i < count; i++) {
        free(work.sequences[i].prompt.items);
        free(work.sequences[i].made.items);
        free(work.sequences[i].words.data);
    }
    free(work.sequences);
    free(work.lengths);
    free(work.tokens);
    return result;
}
