#include "child.h"

#include <errno.h>
#include <stdio.h>

static const command *const commands[] = {&run_command,   &info_command, &config_command,
                                          &check_command, &new_command,  &sim_command,
                                          &report_command};

static int print_help(FILE *stream, int status)
{
    (void)fputs("Usage:\n  heddle COMMAND [ARG]...\n  heddle --version [--json]\n\nCommands:\n",
                stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        (void)fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    (void)fputs(
        "\nEach has --help. The exit status is 0 for success, 1 for a failed job or check,\n"
        "and 2 for bad usage or input.\n",
        stream);
    return status;
}

static int print_version(char **rest)
{
    bool json = g_strcmp0(rest[0], "--json") == 0;
    if (rest[json])
        return bad_usage(NULL, "unexpected argument \"%s\"", rest[json]);
    g_autoptr(json_t) version = json_pack("{ss}", "version", hd_version());
    if (json)
        print_json(version);
    else
        printf("heddle %s\n", hd_version());
    return EXIT_SUCCESS;
}

static int dispatch(char **arguments)
{
    const char *name = arguments[0];
    if (g_str_equal(name, "--help") || g_str_equal(name, "-h"))
        return print_help(stdout, EXIT_SUCCESS);
    if (g_str_equal(name, "--version"))
        return print_version(arguments + 1);
    if (g_str_equal(name, "--names"))
        return print_names(arguments + 1);
    g_autoptr(GString) known = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(name, commands[i]->name))
            return commands[i]->run(commands[i], arguments);
        g_string_append_printf(known, "%s%s", i ? ", " : "", commands[i]->name);
    }
    return bad_usage(NULL, "unknown %s \"%s\"; the commands are %s",
                     name[0] == '-' ? "option" : "command", name, known->str);
}

/* glib's help has characters outside ASCII, which it turns into "?" in the C locale. */
static void print_help_text(const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "\u2026", "...", 0);
    (void)fputs(plain->str, stdout);
}

int main(int argc, char **argv)
{
    g_set_print_handler(print_help_text);
    int status = argc < 2 ? print_help(stderr, EXIT_BAD_INPUT) : dispatch(child_begin(argv));
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    (void)fprintf(stderr, "heddle: cannot write the output: %s\n", g_strerror(errno));
    return EXIT_FAILURE;
}
