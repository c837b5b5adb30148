#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_SETTING 256 /* above every short option */
#define LABEL_SIZE 48
#define LEAST_LABEL_WIDTH 12

bool parse_count(const char *word, size_t *count)
{
    if (!*word || word[strspn(word, "0123456789")])
        return false;
    errno = 0;
    unsigned long long value = strtoull(word, NULL, 10);
    *count = (size_t)value;
    return errno == 0 && *count == value;
}

static outcome take_count(const setting *row, const char *word)
{
    size_t value = 0;
    if (!parse_count(word, &value) || (value == 0 && !row->may_be_zero))
        return bad_input((place){0}, "--%s: \"%s\" is not a %swhole number", row->name, word,
                         row->may_be_zero ? "" : "positive ");
    if (value > row->most)
        return bad_input((place){0}, "--%s: %zu is more than the limit, %zu", row->name, value,
                         row->most);
    *row->count = value;
    return FINE;
}

static outcome take_real(const setting *row, const char *word)
{
    char *end = NULL;
    double value = strtod(word, &end);
    if (end == word || *end || !isfinite(value) || value < 0)
        return bad_input((place){0}, "--%s: \"%s\" is not a number from 0 up, such as 0.5",
                         row->name, word);
    *row->real = value;
    return FINE;
}

static outcome take_setting(const setting *row, const char *word)
{
    if (row->given)
        *row->given = true;
    if (row->flag)
        *row->flag = true;
    else if (row->text)
        *row->text = word;
    else if (row->list)
        row->list->items[row->list->count++] = (struct mention){row, word};
    else
        return row->real ? take_real(row, word) : take_count(row, word);
    return FINE;
}

static int code_of(const setting *table, int index)
{
    return table[index].letter ? table[index].letter : FIRST_SETTING + index;
}

static outcome take_option(const setting *table, int option, arguments *found)
{
    for (int i = 0; table[i].name; i++)
        if (option == code_of(table, i))
            return take_setting(&table[i], optarg);
    if (option == 'j')
        found->json = true;
    else if (option == 'h')
        found->help = true;
    else /* getopt_long has said what is wrong */
        return bad_input((place){0}, "--help lists the options");
    return FINE;
}

outcome options_parse(int argc, char **argv, const setting *table, arguments *found)
{
    struct option options[2 + MAX_SETTINGS + 1] = {{"json", no_argument, NULL, 'j'},
                                                   {"help", no_argument, NULL, 'h'}};
    char letters[1 + 2 * MAX_SETTINGS + 1] = "h";
    size_t defaults[MAX_SETTINGS] = {0};
    for (int i = 0, used = 1; i < MAX_SETTINGS && table[i].name; i++) {
        const setting *row = &table[i];
        options[2 + i] = (struct option){row->name, row->flag ? no_argument : required_argument,
                                         NULL, code_of(table, i)};
        defaults[i] = row->count ? *row->count : 0;
        if (row->letter)
            letters[used++] = row->letter;
        if (row->letter && !row->flag)
            letters[used++] = ':';
    }
    argv[0] = (char *)program_name; /* for getopt_long's messages */
    for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;)
        if (take_option(table, option, found) != FINE)
            return BAD_INPUT;
    /* The help shows the defaults, whatever was given beside it. */
    for (int i = 0; found->help && i < MAX_SETTINGS && table[i].name; i++)
        if (table[i].count)
            *table[i].count = defaults[i];
    found->operands = argv + optind;
    return FINE;
}

static int write_label(const setting *row, char label[LABEL_SIZE])
{
    const char short_form[] = {'-', row->letter, ',', ' ', '\0'};
    const char *value = row->value ? row->value : "N";
    return snprintf(label, LABEL_SIZE, "%s--%s %s", row->letter ? short_form : "", row->name,
                    row->flag ? "" : value);
}

static void describe(const setting *row, int width)
{
    char label[LABEL_SIZE];
    write_label(row, label);
    printf("  %-*s  %s", width, label, row->help);
    if (row->count && *row->count)
        printf(" (default %zu)", *row->count);
    putchar('\n');
}

void options_describe(const setting *table)
{
    int width = LEAST_LABEL_WIDTH;
    for (const setting *row = table; row->name; row++) {
        char label[LABEL_SIZE];
        int length = write_label(row, label);
        width = length > width ? length : width;
    }
    for (const setting *row = table; row->name; row++)
        describe(row, width);
    bool unused = false;
    describe(&(setting){"json", "print the results as JSON", .flag = &unused}, width);
    describe(&(setting){"help", "print this text", .flag = &unused}, width);
    printf("\nExit status: 0 for success, 1 for a failed job, 2 for bad usage or input.\n");
}
