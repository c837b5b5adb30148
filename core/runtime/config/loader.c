/* Loads one plugin file, and checks all that can be checked without calling it. */
#include "error.h"
#include "headroom.h"
#include "kind.h"
#include "places.h"
#include "value.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <heddle-plugin/scheduler.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __ELF__
#include <link.h>
#endif

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* The dynamic loader maps segments without checking that the file holds them, and dies of SIGBUS.
 * Any other damage is left for it to name. */
static bool is_truncated(int file, uint64_t size)
{
#ifdef __ELF__
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof segment)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        off_t offset = (off_t)(header.e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, offset) != sizeof segment)
            return true;
        if (segment.p_type == PT_LOAD && segment.p_offset + segment.p_filesz > size)
            return true;
    }
#else
    (void)file;
    (void)size;
#endif
    return false;
}

static hd_status check_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return error_set(HD_BAD_PLUGIN, "%s", g_strerror(errno));
    struct stat about;
    hd_status status = HD_OK;
    if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode))
        status = error_set(HD_BAD_PLUGIN, "it is not a regular file");
    else if (is_truncated(file, (uint64_t)about.st_size))
        status = error_set(HD_BAD_PLUGIN, "the file is truncated");
    close(file);
    return status;
}

static const hd_plugin *find_descriptor(const char *path)
{
    /* Never unloaded: a plugin's libraries may own threads and exit handlers. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        const char *cause = dlerror();
        AUTO_WORDS char *own_name = words_format("%s: ", path);
        error_set(HD_BAD_PLUGIN, "cannot be loaded: %s",
                  cause + (g_str_has_prefix(cause, own_name) ? strlen(own_name) : 0));
        return NULL;
    }
    const hd_plugin *descriptor = dlsym(library, "heddle_plugin");
    dlclose(library);
    if (!descriptor)
        error_set(HD_BAD_PLUGIN, "it has no entry point: it must export heddle_plugin, which "
                                 "HD_PLUGIN defines");
    return descriptor;
}

static hd_status check_descriptor(const hd_plugin *descriptor, const char *kind, const char *name)
{
    if (HD_HAS(hd_plugin, descriptor, abi_minor) && descriptor->abi_major != HD_ABI_MAJOR)
        return error_set(HD_BAD_PLUGIN,
                         "it was built for plugin ABI %u.%u, but this Heddle has "
                         "ABI %d.%d; rebuild it",
                         descriptor->abi_major, descriptor->abi_minor, HD_ABI_MAJOR, HD_ABI_MINOR);
    if (!HD_HAS(hd_plugin, descriptor, table))
        return error_set(HD_BAD_PLUGIN, "its descriptor is too short: %zu bytes, of at least %zu",
                         descriptor->size, END_OF(hd_plugin, table));
    if (!descriptor->kind || !descriptor->name)
        return error_set(HD_BAD_PLUGIN, "its descriptor lacks a kind or a name");
    if (!g_str_equal(descriptor->kind, kind) || !g_str_equal(descriptor->name, name))
        return error_set(HD_BAD_PLUGIN,
                         "its descriptor says %s \"%s\", but its file name says %s "
                         "\"%s\"",
                         descriptor->kind, descriptor->name, kind, name);
    return HD_OK;
}

static hd_status check_table(const void *table, const plugin_kind *kind)
{
    if (!table)
        return error_set(HD_BAD_PLUGIN, "it has no function table");
    size_t size = *(const size_t *)table;
    for (const required_slot *slot = kind->required; slot->name; slot++) {
        void (*function)(void);
        if (size < slot->offset + sizeof function)
            return error_set(HD_BAD_PLUGIN,
                             "its function table is too short: its %zu bytes end "
                             "before the required slot \"%s\"",
                             size, slot->name);
        memcpy(&function, (const char *)table + slot->offset, sizeof function);
        if (!function)
            return error_set(HD_BAD_PLUGIN, "its required slot \"%s\" is null", slot->name);
    }
    return HD_OK;
}

/* A bit that passed today could never be given a meaning. */
static hd_status check_flags(const hd_plugin *descriptor, const plugin_kind *kind)
{
    if (kind != &plugin_kinds[KIND_SCHEDULER] || descriptor->abi_minor > HD_ABI_MINOR)
        return HD_OK;
    const hd_scheduler_table *table = descriptor->table;
    uint64_t unknown = table->flags & ~(uint64_t)HD_KNOWN_SCHEDULER_FLAGS_;
    return unknown ? error_set(HD_BAD_PLUGIN, "its table has the unknown flags 0x%" PRIx64, unknown)
                   : HD_OK;
}

const hd_option *hd_plugin_option(const hd_plugin *descriptor, size_t index)
{
    if (!descriptor || index >= descriptor->option_count)
        return NULL;
    const char *rows = (const char *)descriptor->options;
    return (const hd_option *)(rows + index * descriptor->options->size);
}

static hd_status check_option(const hd_plugin *descriptor, size_t index)
{
    const hd_option *row = hd_plugin_option(descriptor, index);
    if (!row->name || !is_option_name(row->name) || g_str_equal(row->name, "optional"))
        return error_set(HD_BAD_PLUGIN,
                         "row %zu of its options has a missing, malformed or "
                         "reserved name",
                         index + 1);
    for (size_t i = 0; i < index; i++)
        if (g_str_equal(hd_plugin_option(descriptor, i)->name, row->name))
            return error_set(HD_BAD_PLUGIN, "its option \"%s\" is declared twice", row->name);
    if (row->type < HD_OPTION_BOOL ||
        (row->type > HD_OPTION_DURATION && descriptor->abi_minor <= HD_ABI_MINOR))
        return error_set(HD_BAD_PLUGIN, "its option \"%s\" has no valid type", row->name);
    if (row->type == HD_OPTION_CHOICE && !row->choices)
        return error_set(HD_BAD_PLUGIN, "its option \"%s\" has no choices", row->name);
    if (!row->default_value)
        return error_set(HD_BAD_PLUGIN, "its option \"%s\" has no default", row->name);
    if (value_convert(row, &(hd_setting){.text = row->default_value}) != HD_OK)
        return error_set(HD_BAD_PLUGIN, "its option \"%s\" has a bad default: %s", row->name,
                         hd_last_error()->message);
    return HD_OK;
}

static hd_status check_options(const hd_plugin *descriptor)
{
    const hd_option *first = descriptor->options;
    if (descriptor->option_count == 0)
        return HD_OK;
    if (!first)
        return error_set(HD_BAD_PLUGIN, "it counts options, but has no table of them");
    if (!HD_HAS(hd_option, first, choices) || first->size % _Alignof(hd_option) != 0)
        return error_set(HD_BAD_PLUGIN,
                         "its option rows cannot be %zu bytes long; declare them "
                         "with HD_OPTION",
                         first->size);
    hd_status status = HD_OK;
    for (size_t i = 0; status == HD_OK && i < descriptor->option_count; i++)
        status = check_option(descriptor, i);
    return status;
}

static hd_status load(const char *path, const hd_plugin **result)
{
    g_autofree char *file_name = g_path_get_basename(path);
    g_autofree char *kind = NULL;
    g_autofree char *name = NULL;
    if (!split_plugin_file_name(file_name, &kind, &name))
        return error_set(HD_BAD_PLUGIN, "a plugin's file must be called heddle-KIND-NAME.so");
    if (!kind_named(kind))
        return error_set(HD_BAD_PLUGIN, "this version of Heddle has no plugins of kind \"%s\"",
                         kind);
    const hd_plugin *descriptor = check_file(path) == HD_OK ? find_descriptor(path) : NULL;
    if (descriptor && headroom_check(0)) /* it and its libraries may have taken the rest */
        return HD_NO_MEMORY;
    if (!descriptor || check_descriptor(descriptor, kind, name) != HD_OK ||
        check_table(descriptor->table, kind_named(kind)) != HD_OK ||
        check_flags(descriptor, kind_named(kind)) != HD_OK || check_options(descriptor) != HD_OK)
        return HD_BAD_PLUGIN;
    *result = descriptor;
    return HD_OK;
}

hd_status hd_plugin_load(const char *path, const hd_plugin **descriptor)
{
    if (!path || !descriptor)
        return error_set(HD_INVALID, "hd_plugin_load: an argument is NULL");
    *descriptor = NULL;
    if (headroom_check(0))
        return HD_NO_MEMORY;
    g_autofree char *absolute = absolute_path(path, NULL);
    return load(absolute, descriptor) == HD_OK ? HD_OK : error_prefix("%s", absolute);
}
