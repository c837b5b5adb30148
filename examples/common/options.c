#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_SETTING 256 /* above every short option */
#define LABEL_SIZE 32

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

static outcome take_option(const setting *table, int option, arguments *found)
{
    if (option == 'j')
        found->json = true;
    else if (option == 'h')
        found->help = true;
    else if (option < FIRST_SETTING) /* getopt_long has said what is wrong */
        return bad_input((place){0}, "--help lists the options");
    else if (table[option - FIRST_SETTING].flag)
        *table[option - FIRST_SETTING].flag = true;
    else
        return take_count(&table[option - FIRST_SETTING], optarg);
    return FINE;
}

outcome options_parse(int argc, char **argv, const setting *table, arguments *found)
{
    struct option options[2 + MAX_SETTINGS + 1] = {{"json", no_argument, NULL, 'j'},
                                                   {"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < MAX_SETTINGS && table[i].name; i++)
        options[2 + i] =
            (struct option){table[i].name, table[i].flag ? no_argument : required_argument, NULL,
                            FIRST_SETTING + i};
    size_t defaults[MAX_SETTINGS] = {0};
    for (int i = 0; i < MAX_SETTINGS && table[i].name; i++)
        defaults[i] = table[i].count ? *table[i].count : 0;
    argv[0] = (char *)program_name; /* for getopt_long's messages */
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
        if (take_option(table, option, found) != FINE)
            return BAD_INPUT;
    /* The help shows the defaults, whatever was given beside it. */
    for (int i = 0; found->help && i < MAX_SETTINGS && table[i].name; i++)
        if (table[i].count)
            *table[i].count = defaults[i];
    found->operands = argv + optind;
    return FINE;
}

static void describe(const setting *row)
{
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "--%s%s", row->name, row->count ? " N" : "");
    printf("  %-14s%s", label, row->help);
    if (row->count && *row->count)
        printf(" (default %zu)", *row->count);
    putchar('\n');
}

void options_describe(const setting *table)
{
    for (const setting *row = table; row->name; row++)
        describe(row);
    describe(&(setting){.name = "json", .help = "print the results as JSON"});
    describe(&(setting){.name = "help", .help = "print this text"});
    printf("\nExit status: 0 for success, 1 for a failed job, 2 for bad usage or input.\n");
}
