/* Machine files. docs/simulator.md describes them. */
#include "fields.h"
#include "machine.h"

#include <errno.h>
#include <sys/stat.h>

#define FORMAT_VERSION 1
#define LONGEST_NS 1e18
#define MOST_RULES 1024 /* each is compared with all before it */
#define SPEED_RANGE .min = 1e-9, .max = 1e9

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_node, hd_tree_free)

/* What a name in the file stands for: one memory, or all of a group that has a count. */
typedef struct memory_range {
    uint32_t first, count;
} memory_range;

typedef struct reader {
    machine *result;
    GPtrArray *memory_names;
    GArray *memory_ranges; /* for each name */
    const hd_node *memory_nodes[HD_MAX_MEMORIES];
} reader;

/* Memories */

static bool name_memories(reader *self, const hd_node *node, const char *name, memory_range range)
{
    if (g_ptr_array_find_with_equal_func(self->memory_names, name, g_str_equal, NULL))
        return bad_node(node, "two memories are called \"%s\"", name);
    g_ptr_array_add(self->memory_names, g_strdup(name));
    g_array_append_val(self->memory_ranges, range);
    return true;
}

static bool find_memories(const reader *self, const field *name, memory_range *range)
{
    const GPtrArray *names = self->memory_names;
    for (guint i = 0; i < names->len; i++)
        if (g_str_equal(names->pdata[i], name->text)) {
            *range = g_array_index(self->memory_ranges, memory_range, i);
            return true;
        }
    g_autofree char *advice =
        hd_spelling_advice(name->text, (const char *const *)names->pdata, names->len);
    return bad_node(name->node, "there is no memory \"%s\"; %s", name->text, advice);
}

static bool read_memory(reader *self, const hd_node *node)
{
    enum {
        NAME,
        COUNT,
        SIZE,
        FIELDS
    };
    static const hd_option rows[FIELDS] = {
        {.name = "name", .type = HD_OPTION_TEXT},
        HD_OPTION("count", HD_OPTION_INT, "1", .min = 1, .max = HD_MAX_MEMORIES),
        HD_OPTION("size", HD_OPTION_BYTES, NULL, .min = 1, .max = 1e18),
    };
    field given[FIELDS];
    if (!read_fields(node, "a memory", rows, FIELDS, given))
        return false;
    memory_range all = {self->result->memory_count, (uint32_t)given[COUNT].integer};
    if (!given[NAME].node)
        return bad_node(node, "this memory has no name; add name = \"NAME\";");
    if (all.first == 0 && given[SIZE].node)
        return bad_node(given[SIZE].node, "the first memory is the program's, which holds all data "
                                          "and has no size; put { name = \"host\"; } first");
    if (all.first + all.count > HD_MAX_MEMORIES)
        return bad_node(node, "a machine may have at most %d memories", HD_MAX_MEMORIES);
    if (!name_memories(self, node, given[NAME].text, all))
        return false;
    for (uint32_t i = 0; i < all.count; i++) {
        g_autofree char *numbered = g_strdup_printf("%s%u", given[NAME].text, i);
        const char *name = given[COUNT].node ? numbered : given[NAME].text;
        uint32_t index = machine_add_memory(self->result, name, (uint64_t)given[SIZE].integer);
        self->memory_nodes[index] = node;
        if (given[COUNT].node && !name_memories(self, node, name, (memory_range){index, 1}))
            return false;
    }
    return true;
}

/* Links */

static bool read_ends(const reader *self, const hd_node *link, const hd_node *between,
                      memory_range ends[2])
{
    static const hd_option row = {.name = "between", .type = HD_OPTION_TEXT};
    if (!between || between->kind != HD_NODE_LIST || between->child_count != 2)
        return bad_node(between ? between : link,
                        "a link needs two memories, as in between = [\"host\", \"gpu\"];");
    for (size_t i = 0; i < 2; i++) {
        field name = {0};
        if (!read_field(between->children[i], &row, &name) || !find_memories(self, &name, &ends[i]))
            return false;
    }
    if (ends[0].first == ends[1].first && ends[0].count + ends[1].count == 2)
        return bad_node(between, "a link cannot join a memory to itself");
    return true;
}

static bool read_link(reader *self, const hd_node *node)
{
    enum {
        BETWEEN,
        BANDWIDTH,
        LATENCY,
        FIELDS
    };
    static const hd_option rows[FIELDS] = {
        {.name = "between", .type = FIELD_LIST},
        HD_OPTION("bandwidth", FIELD_RATE, NULL, .min = 1, .max = 1e18),
        HD_OPTION("latency", HD_OPTION_DURATION, "0", .max = LONGEST_NS),
    };
    field given[FIELDS];
    memory_range ends[2] = {{0}};
    if (!read_fields(node, "a link", rows, FIELDS, given) ||
        !read_ends(self, node, given[BETWEEN].node, ends))
        return false;
    channel way = {.ns_per_byte = given[BANDWIDTH].node ? 1e9 / given[BANDWIDTH].real : 0,
                   .latency = (uint64_t)given[LATENCY].integer,
                   .exists = true};
    for (uint32_t a = ends[0].first; a < ends[0].first + ends[0].count; a++)
        for (uint32_t b = ends[1].first; b < ends[1].first + ends[1].count; b++)
            if (a != b)
                self->result->channels[a][b] = self->result->channels[b][a] = way;
    return true;
}

/* Workers */

static bool read_kernel(machine *result, worker_class *class, const hd_node *node)
{
    enum {
        NAME,
        SPEED,
        DURATION,
        ELIGIBLE,
        FIELDS
    };
    static const hd_option rows[FIELDS] = {
        {.name = "name", .type = FIELD_LIST},
        HD_OPTION("speed", HD_OPTION_REAL, NULL, SPEED_RANGE),
        HD_OPTION("duration", HD_OPTION_DURATION, NULL, .max = LONGEST_NS),
        {.name = "eligible", .type = HD_OPTION_BOOL, .default_value = "true"},
    };
    static const hd_option name_row = {.name = "name", .type = HD_OPTION_TEXT};
    field given[FIELDS];
    if (!read_fields(node, "a kernel", rows, FIELDS, given))
        return false;
    if (!list_item(given[NAME].node, 0))
        return bad_node(node, "this kernel has no name; add name = \"NAME\";");
    if (!!given[SPEED].node + !!given[DURATION].node + !given[ELIGIBLE].integer > 1)
        return bad_node(node, "give a kernel only one of speed, duration and eligible = false");
    kernel_rule rule = {.speed = given[SPEED].node ? given[SPEED].real : class->otherwise.speed,
                        .duration =
                            given[DURATION].node ? (uint64_t)given[DURATION].integer : DAG_NO_TIME,
                        .is_eligible = given[ELIGIBLE].integer};
    const hd_node *item;
    for (size_t i = 0; (item = list_item(given[NAME].node, i)); i++) {
        field name = {0};
        if (!read_field(item, &name_row, &name))
            return false;
        if (class->rules->len == MOST_RULES)
            return bad_node(item, "a class of workers may name at most %d kernels", MOST_RULES);
        for (guint j = 0; j < class->rules->len; j++) {
            const char *earlier = g_array_index(class->rules, kernel_rule, j).pattern;
            if (g_pattern_match_simple(earlier, name.text) && !strchr(earlier, '?'))
                return bad_node(item, "\"%s\" would never count, since \"%s\" comes before it",
                                name.text, earlier);
        }
        rule.pattern = machine_keep(result, name.text);
        g_array_append_val(class->rules, rule);
    }
    return true;
}

enum {
    CLASS_NAME,
    CLASS_COUNT,
    CLASS_DEVICES,
    CLASS_FAMILY,
    CLASS_ENGINE,
    CLASS_MEMORY,
    CLASS_NODE,
    CLASS_PACKAGE,
    CLASS_SPEED,
    CLASS_OVERHEAD,
    CLASS_DEPTH,
    CLASS_KERNELS,
    CLASS_FIELDS
};

static const hd_option class_rows[CLASS_FIELDS] = {
    {.name = "name", .type = HD_OPTION_TEXT},
    HD_OPTION("count", HD_OPTION_INT, "1", .min = 1, .max = MOST_WORKERS),
    HD_OPTION("devices", HD_OPTION_INT, NULL, .min = 1, .max = MOST_DEVICES),
    {.name = "family", .type = HD_OPTION_TEXT, .default_value = "cpu"},
    {.name = "engine", .type = HD_OPTION_TEXT, .default_value = "core"},
    {.name = "memory", .type = HD_OPTION_TEXT},
    {.name = "numa_node", .type = FIELD_LIST},
    {.name = "package", .type = FIELD_LIST},
    HD_OPTION("speed", HD_OPTION_REAL, "1", SPEED_RANGE),
    HD_OPTION("overhead", HD_OPTION_DURATION, "0", .max = LONGEST_NS),
    HD_OPTION("depth", HD_OPTION_INT, "1", .min = 1, .max = 64),
    {.name = "kernels", .type = FIELD_LIST},
};

/* A list of places is spread evenly over the class's workers. */
static bool read_place(const field *list, uint32_t worker, uint32_t workers, int32_t *place)
{
    if (!list->node)
        return true;
    const hd_option row = HD_OPTION(list->node->setting->name, HD_OPTION_INT, NULL, .max = 4095);
    size_t count = list->node->kind == HD_NODE_LIST ? list->node->child_count : 1;
    if (!count || workers % count)
        return bad_node(list->node, "%s: %zu values cannot be shared evenly by %u workers",
                        row.name, count, workers);
    field value = {0};
    bool is_sound = read_field(list_item(list->node, worker / (workers / count)), &row, &value);
    *place = (int32_t)value.integer;
    return is_sound;
}

static bool add_devices(machine *result, const field *given, uint32_t devices, memory_range home)
{
    uint32_t each = (uint32_t)given[CLASS_COUNT].integer;
    hd_worker_info info = plain_worker(NULL, given[CLASS_FAMILY].text, given[CLASS_ENGINE].text, 0);
    for (uint32_t device = 0; device < devices; device++) {
        g_autofree char *numbered = g_strdup_printf("%s%u", given[CLASS_NAME].text, device);
        machine_add_device(result, devices > 1 ? numbered : given[CLASS_NAME].text,
                           home.first + device / (devices / home.count));
        for (uint32_t i = device * each; i < (device + 1) * each; i++) {
            if (!read_place(&given[CLASS_NODE], i, devices * each, &info.numa_node) ||
                !read_place(&given[CLASS_PACKAGE], i, devices * each, &info.package))
                return false;
            machine_add_worker(result, info);
        }
    }
    return true;
}

static bool read_class(reader *self, const hd_node *node)
{
    machine *result = self->result;
    field given[CLASS_FIELDS];
    memory_range home = {0, 1};
    if (!read_fields(node, "a class of workers", class_rows, CLASS_FIELDS, given) ||
        (given[CLASS_MEMORY].node && !find_memories(self, &given[CLASS_MEMORY], &home)))
        return false;
    const char *name = given[CLASS_NAME].text;
    if (!name)
        return bad_node(node, "this class of workers has no name; add name = \"NAME\";");
    for (uint32_t i = 0; i < result->class_count; i++)
        if (g_str_equal(result->classes[i].name, name))
            return bad_node(node, "two classes of workers are called \"%s\"", name);
    const field *asked = &given[CLASS_DEVICES];
    uint32_t devices = asked->node ? (uint32_t)asked->integer : home.count;
    if (devices % home.count)
        return bad_node(node, "%u devices cannot share %u memories evenly", devices, home.count);
    if (result->device_count + devices > MOST_DEVICES ||
        result->workers->len + devices * given[CLASS_COUNT].integer > MOST_WORKERS)
        return bad_node(node, "a machine may have at most %d devices and %d workers", MOST_DEVICES,
                        MOST_WORKERS);

    worker_class *class = machine_add_class(result, name);
    class->otherwise.speed = given[CLASS_SPEED].real;
    class->overhead = (uint64_t)given[CLASS_OVERHEAD].integer;
    class->depth = (uint32_t)given[CLASS_DEPTH].integer;
    const hd_node *kernel;
    for (size_t i = 0; (kernel = list_item(given[CLASS_KERNELS].node, i)); i++)
        if (!read_kernel(result, class, kernel))
            return false;
    return add_devices(result, given, devices, home);
}

/* The file */

static bool read_each(reader *self, const field *list, bool (*read)(reader *, const hd_node *))
{
    const hd_node *item;
    for (size_t i = 0; (item = list_item(list->node, i)); i++)
        if (!read(self, item))
            return false;
    return true;
}

/* It comes before all else, which another version may spell otherwise. */
static bool check_version(const hd_node *root)
{
    static const hd_option row = {.name = "version", .type = HD_OPTION_INT};
    for (size_t i = 0; i < root->child_count; i++) {
        const hd_node *node = root->children[i];
        field version = {0};
        if (!g_str_equal(node->setting->name, row.name))
            continue;
        return read_field(node, &row, &version) &&
               (version.integer == FORMAT_VERSION ||
                bad_node(node,
                         "unknown format version %s; this Heddle reads machines of version %d",
                         version.text, FORMAT_VERSION));
    }
    return bad_node(root, "a machine file needs its format version; add version = %d;",
                    FORMAT_VERSION);
}

static bool read_root(reader *self, const hd_node *root)
{
    enum {
        FORMAT,
        NAME,
        SUMMARY,
        MEMORIES,
        LINKS,
        WORKERS,
        FIELDS
    };
    static const hd_option rows[FIELDS] = {
        {.name = "version", .type = HD_OPTION_INT},  {.name = "name", .type = HD_OPTION_TEXT},
        {.name = "summary", .type = HD_OPTION_TEXT}, {.name = "memories", .type = FIELD_LIST},
        {.name = "links", .type = FIELD_LIST},       {.name = "workers", .type = FIELD_LIST},
    };
    machine *result = self->result;
    field given[FIELDS];
    if (!check_version(root) || !read_fields(root, "a machine", rows, FIELDS, given) ||
        !read_each(self, &given[MEMORIES], read_memory))
        return false;
    if (given[NAME].node)
        result->name = machine_keep(result, given[NAME].text);
    if (given[SUMMARY].node)
        result->summary = machine_keep(result, given[SUMMARY].text);
    if (!result->memory_count)
        name_memories(self, root, "host", (memory_range){machine_add_memory(result, "host", 0), 1});
    if (!read_each(self, &given[LINKS], read_link) || !read_each(self, &given[WORKERS], read_class))
        return false;
    if (!result->class_count)
        return bad_node(given[WORKERS].node ? given[WORKERS].node : root,
                        "there are no workers; add workers = ({ name = \"cpu\"; count = 4; });");
    uint32_t apart = machine_find_routes(result);
    return !apart || bad_node(self->memory_nodes[apart], "no links lead from \"%s\" to \"%s\"",
                              result->memories[0].name, result->memories[apart].name);
}

static char *name_of_file(const char *path)
{
    char *name = g_filename_display_basename(path);
    char *suffix = strrchr(name, '.');
    if (suffix && suffix > name && g_ascii_strcasecmp(suffix, MACHINE_SUFFIX) == 0)
        *suffix = '\0';
    return name;
}

static char *advice_on_installed(const char *name)
{
    g_auto(GStrv) names = machine_names();
    return hd_spelling_advice(name, (const char *const *)names, g_strv_length(names));
}

/* A file in the working folder hides an installed machine. NULL after a message. */
static char *find_file(const char *name)
{
    struct stat about;
    int fault = stat(name, &about) ? errno : S_ISDIR(about.st_mode) ? EISDIR : 0;
    if (!fault)
        return g_strdup(name);
    if (strchr(name, '/')) {
        bad_input("%s: cannot read the machine: %s", name, g_strerror(fault));
        return NULL;
    }
    g_autofree char *path =
        g_strconcat(hd_machine_folder() ? hd_machine_folder() : ".", "/", name,
                    g_str_has_suffix(name, MACHINE_SUFFIX) ? "" : MACHINE_SUFFIX, NULL);
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&path);
    g_autofree char *advice = advice_on_installed(name);
    bad_input("there is no file or installed machine \"%s\"; %s", name, advice);
    return NULL;
}

machine *machine_read(const char *name)
{
    g_autofree char *path = find_file(name);
    g_autoptr(hd_node) root = NULL;
    if (!path)
        return NULL;
    if (hd_tree_load(path, &root) != HD_OK) {
        library_refused();
        return NULL;
    }
    g_autofree char *default_name = name_of_file(path);
    g_autoptr(machine) result = machine_new(default_name);
    result->path = g_string_chunk_insert(result->strings, path);
    g_autoptr(GPtrArray) memory_names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) memory_ranges = g_array_new(FALSE, FALSE, sizeof(memory_range));
    reader self = {result, memory_names, memory_ranges, {0}};
    return read_root(&self, root) ? g_steal_pointer(&result) : NULL;
}
