/* What every plugin has: a descriptor, options, and the host's services.
 *
 * A plugin is a shared object called heddle-KIND-NAME.so that exports one symbol, defined with
 * HD_PLUGIN. It does not link libheddle. It keeps its state in what its `open` slot returns, since
 * several runtimes may use it at once.
 *
 * Every struct here that starts with `size` only grows at its end, and has no padding there. Adding
 * a field, an optional slot, a flag or an enumerator raises the minor version; nothing else
 * ever changes. The host reads no further than a plugin's `size`; a plugin tests for a
 * field newer than 1.0 with HD_HAS. The host refuses a flag that the plugin's own version lacks,
 * and ignores one that is newer than itself; hd_host.abi_minor tells a plugin which those are.
 *
 * The macros with designated initialisers need C or C++20. Otherwise set the same fields by hand.
 */
#ifndef HEDDLE_PLUGIN_PLUGIN_H
#define HEDDLE_PLUGIN_PLUGIN_H

#include <heddle-plugin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HD_ABI_MAJOR 1
#define HD_ABI_MINOR 0

/* Whether the sized struct at `pointer`, of type `type`, is long enough to hold `field`. */
#define HD_HAS(type, pointer, field) \
    ((pointer)->size >= offsetof(type, field) + sizeof((pointer)->field))

/* The list grows. A host gives the value of a type that it does not know as text. */
typedef enum hd_option_type {
    HD_OPTION_BOOL = 1,     /* read with option_int, as 0 or 1 */
    HD_OPTION_INT = 2,      /* read with option_int */
    HD_OPTION_REAL = 3,     /* read with option_real */
    HD_OPTION_TEXT = 4,     /* read with option_text */
    HD_OPTION_CHOICE = 5,   /* option_text gives the word, option_int its place in `choices` */
    HD_OPTION_BYTES = 6,    /* such as "8 GiB"; option_int gives bytes */
    HD_OPTION_DURATION = 7, /* such as "30 s"; option_int gives nanoseconds */
    HD_OPTION_WIDE_ = HD_WIDE_
} hd_option_type;

/* One row drives parsing, checking and `heddle info`. "plugin" and "optional" are the host's. */
typedef struct hd_option {
    size_t size;
    const char *name;
    hd_option_type type;
    const char *default_value; /* written as for `heddle run --set` */
    const char *help;
    double min, max;     /* inclusive bounds of a number; both zero for none */
    const char *choices; /* for HD_OPTION_CHOICE: "first|second|third" */
} hd_option;

/* HD_OPTION("depth", HD_OPTION_INT, "4", .help = "...", .min = 1, .max = 64) */
#define HD_OPTION(name_, type_, default_, ...)                                                    \
    {                                                                                             \
        .size = sizeof(hd_option), .name = (name_), .type = (type_), .default_value = (default_), \
        __VA_ARGS__                                                                               \
    }

/* The host's services to one opened plugin. Valid until its `close` returns, from any thread. */
typedef struct hd_host hd_host;
struct hd_host {
    size_t size;
    /* Values that were checked against the plugin's table; zero or NULL for a name not in it. A
     * text is the host's, and lasts as long as this struct. */
    int64_t (*option_int)(const hd_host *host, const char *name);
    double (*option_real)(const hd_host *host, const char *name);
    const char *(*option_text)(const hd_host *host, const char *name);
    /* Gives the cause of the failure that this slot is about to return. Returns `code`. */
    hd_status (*fail)(const hd_host *host, hd_status code, const char *format, ...) HD_PRINTF(3, 4);
    /* Tells the user of something that does not stop the work. */
    void (*warn)(const hd_host *host, const char *format, ...) HD_PRINTF(2, 3);
    uint64_t abi_minor; /* the host's own HD_ABI_MINOR */
};

typedef struct hd_plugin {
    size_t size;
    uint32_t abi_major;
    uint32_t abi_minor;
    const char *kind; /* "scheduler", "device", "profiler" or "transport", as in the file's name */
    const char *name; /* as in the file's name */
    const char *version;
    const char *summary;      /* one line for `heddle info` */
    const hd_option *options; /* rows lie options[0].size bytes apart */
    size_t option_count;
    const void *table; /* the function table of its kind */
} hd_plugin;

HD_EXPORT extern const hd_plugin heddle_plugin;

/* HD_PLUGIN(.kind = "scheduler", .name = "mine", .version = "1.0", .table = &table); */
#define HD_PLUGIN(...)                                          \
    const hd_plugin heddle_plugin = {.size = sizeof(hd_plugin), \
                                     .abi_major = HD_ABI_MAJOR, \
                                     .abi_minor = HD_ABI_MINOR, \
                                     __VA_ARGS__}

#define HD_OPTIONS(rows) .options = (rows), .option_count = sizeof(rows) / sizeof((rows)[0])

#ifdef __cplusplus
}
#endif
#endif
