/* Where workers go on made-up machines. */
#include "fake_tree.h"

#include <placement.h>

/* Gives each worker as "processor/node", with "-" for what is not fixed. */
static void expect_plan(const topology *machine, size_t workers, pin_policy pin, bool fills_host,
                        const char *expected)
{
    placement plan;
    assert_true(placement_plan(&plan, machine, &(quota){0}, workers, pin));
    g_autoptr(GString) places = g_string_new(NULL);
    for (size_t i = 0; i < plan.workers; i++)
        g_string_append_printf(places, "%d/%d ", plan.engines[i].os_cpu, plan.engines[i].numa_node);
    g_string_replace(places, "-1", "-", 0);
    assert_string_equal(g_strchomp(places->str), expected);
    assert_int_equal(plan.fills_host, fills_host);
    placement_clear(&plan);
}

#ifdef __linux__
/* Two packages, each a NUMA node of two cores; processors 2n and 2n+1 share a core. */
static void write_machine(const char *root)
{
    const char *cores[] = {"0-1\n", "2,3\n", "4-5\n", "6-7\n"};
    const char *packages[] = {"0-3\n", "4-7\n"};
    for (int cpu = 0; cpu < 8; cpu++) {
        g_autofree char *folder =
            g_strdup_printf("%s/sys/devices/system/cpu/cpu%d/topology", root, cpu);
        tree_write(folder, "thread_siblings_list", cores[cpu / 2]);
        tree_write(folder, "core_siblings_list", packages[cpu / 4]);
        tree_write(folder, "physical_package_id", cpu < 4 ? "0\n" : "1\n");
    }
    tree_write(root, "sys/devices/system/node/online", "0-2\n");
    tree_write(root, "sys/devices/system/node/node0/cpulist", packages[0]);
    tree_write(root, "sys/devices/system/node/node1/cpulist", packages[1]);
    tree_write(root, "sys/devices/system/node/node2/cpulist", "\n"); /* memory alone */
}

static topology read_machine(const char *root, const char *mask)
{
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    assert_int_equal(hwloc_bitmap_list_sscanf(allowed, mask), 0);
    topology machine = {0};
    assert_int_equal(topology_from_sysfs(&machine, root, allowed), 0);
    hwloc_bitmap_free(allowed);
    return machine;
}

static void cores_come_before_hyperthreads(void **root)
{
    write_machine(*root);
    topology machine = read_machine(*root, "0-7");
    expect_plan(&machine, 0, PIN_AUTO, true, "0/0 2/0 4/1 6/1 1/0 3/0 5/1 7/1");
    expect_plan(&machine, 5, PIN_ALWAYS, false, "0/0 2/0 4/1 6/1 1/0");
    g_autofree char *text = topology_describe(&machine);
    assert_non_null(strstr(text, "\n2 packages, 2 NUMA nodes, 4 cores, 8 processors (0-7)"));
    topology_clear(&machine);
}

static void auto_pins_only_an_exact_cover(void **root)
{
    write_machine(*root);
    topology machine = read_machine(*root, "0-7");
    expect_plan(&machine, 4, PIN_AUTO, false, "0/0 2/0 4/1 6/1");
    expect_plan(&machine, 4, PIN_NEVER, false, "-/- -/- -/- -/-");
    expect_plan(&machine, 3, PIN_AUTO, false, "-/- -/- -/-");
    expect_plan(&machine, 9, PIN_AUTO, true, "-/- -/- -/- -/- -/- -/- -/- -/- -/-");
    topology_clear(&machine);
}

static void workers_stay_inside_the_mask(void **root)
{
    write_machine(*root);
    topology machine = read_machine(*root, "5-7");
    expect_plan(&machine, 0, PIN_AUTO, true, "5/1 6/1 7/1");
    expect_plan(&machine, 2, PIN_AUTO, false, "5/1 6/1");
    expect_plan(&machine, 1, PIN_AUTO, false, "-/1");
    expect_plan(&machine, 5, PIN_ALWAYS, true, "5/1 6/1 7/1 5/1 6/1");
    topology_clear(&machine);
}

static void without_sysfs_each_processor_is_a_core(void **root)
{
    topology machine = read_machine(*root, "1,2000");
    assert_int_equal(machine.core_count, 2);
    expect_plan(&machine, 0, PIN_AUTO, true, "1/- 2000/-");
    topology_clear(&machine);
}
#endif

static const processor *find(const topology *machine, int32_t os_cpu)
{
    size_t i = 0;
    while (i + 1 < machine->processor_count && machine->processors[i].os_cpu != os_cpu)
        i++;
    return &machine->processors[i];
}

static void hwloc_agrees_about_this_machine(void **state)
{
    (void)state;
    topology ours;
    topology theirs;
    assert_int_equal(topology_discover(&ours, "auto"), 0);
    assert_int_equal(topology_discover(&theirs, "hwloc"), 0);
    assert_true(hwloc_bitmap_isequal(ours.allowed, theirs.allowed));
    assert_int_equal(ours.core_count, theirs.core_count);
    for (size_t i = 0; i < ours.processor_count; i++) {
        const processor *mine = &ours.processors[i];
        const processor *other = find(&theirs, mine->os_cpu);
        assert_int_equal(mine->sibling, other->sibling);
        assert_int_equal(mine->package, other->package);
        /* hwloc invents a node 0 where the kernel shows none. */
        assert_int_equal(MAX(mine->numa_node, 0), other->numa_node);
    }
    topology_clear(&ours);
    topology_clear(&theirs);
}

static void a_synthetic_machine_has_places_but_no_pinning(void **state)
{
    (void)state;
    topology machine;
    assert_int_equal(topology_discover(&machine, "package:2 numa:1 core:2 pu:2"), 0);
    expect_plan(&machine, 0, PIN_ALWAYS, true, "-/0 -/0 -/1 -/1 -/0 -/0 -/1 -/1");
    topology_clear(&machine);
}

int main(void)
{
    g_setenv("HWLOC_PLUGINS_PATH", "", TRUE); /* they only slow the test */
    const struct CMUnitTest tests[] = {
#ifdef __linux__
        TREE_TEST(cores_come_before_hyperthreads),
        TREE_TEST(auto_pins_only_an_exact_cover),
        TREE_TEST(workers_stay_inside_the_mask),
        TREE_TEST(without_sysfs_each_processor_is_a_core),
#endif
        cmocka_unit_test(hwloc_agrees_about_this_machine),
        cmocka_unit_test(a_synthetic_machine_has_places_but_no_pinning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
