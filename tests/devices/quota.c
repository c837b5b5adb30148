/* Worker counts under made-up cgroup trees. */
#include "fake_tree.h"

#include <placement.h>

#define OTHER_MOUNTS                                       \
    "21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/a rw\n" \
    "30 21 0:30 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
#define V1_MOUNT "31 21 0:31 / /cg/cpu,cpuacct rw shared:7 - cgroup cgroup rw,cpu,cpuacct\n"
#define V2_MOUNT "32 21 0:32 / /cg/unified rw - cgroup2 cgroup2 rw,nsdelegate\n"

static void join(const char *root, const char *cgroups, const char *mounts)
{
    tree_write(root, "proc/self/cgroup", cgroups);
    tree_write(root, "proc/self/mountinfo", mounts);
}

/* On a machine of 16 processors. `folder` ends the explanation's path, or is NULL for no quota. */
static void expect_workers(const char *root, size_t workers, const char *cpus, const char *folder)
{
    topology machine;
    assert_int_equal(topology_discover(&machine, "core:16 pu:1"), 0);
    quota limit = quota_read(root);
    placement plan;
    assert_true(placement_plan(&plan, &machine, &limit, 0, PIN_AUTO));
    assert_int_equal(plan.workers, workers);
    assert_true(plan.fills_host);
    g_autofree char *reason =
        folder ? g_strdup_printf("quota of %s CPUs set in %s%s;", cpus, root, folder)
               : g_strdup("one for each processor");
    if (!strstr(plan.explanation, reason))
        fail_msg("\"%s\" lacks \"%s\"", plan.explanation, reason);
    placement_clear(&plan);
    topology_clear(&machine);
    g_free(limit.folder);
}

static const struct {
    const char *microseconds;
    const char *cpus;
    size_t workers;
} quotas[] = {{"50000", "0.5", 1}, {"200000", "2", 2}, {"765000", "7.65", 7}};

static void version_1_quotas_round_down_to_at_least_one(void **root)
{
    join(*root, "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n", OTHER_MOUNTS V2_MOUNT V1_MOUNT);
    tree_write(*root, "cg/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++) {
        tree_write(*root, "cg/cpu,cpuacct/job/cpu.cfs_quota_us", quotas[i].microseconds);
        expect_workers(*root, quotas[i].workers, quotas[i].cpus, "/cg/cpu,cpuacct/job");
    }
}

static void version_2_quotas_round_down_to_at_least_one(void **root)
{
    join(*root, "0::/a:b/job\n", OTHER_MOUNTS V2_MOUNT);
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++) {
        g_autofree char *text = g_strconcat(quotas[i].microseconds, " 100000\n", NULL);
        tree_write(*root, "cg/unified/a:b/job/cpu.max", text);
        expect_workers(*root, quotas[i].workers, quotas[i].cpus, "/cg/unified/a:b/job");
    }
}

static void a_version_1_parent_counts(void **root)
{
    join(*root, "4:cpu,cpuacct:/pod/job\n", V1_MOUNT);
    tree_write(*root, "cg/cpu,cpuacct/pod/job/cpu.cfs_quota_us", "-1\n");
    tree_write(*root, "cg/cpu,cpuacct/pod/job/cpu.cfs_period_us", "100000\n");
    expect_workers(*root, 16, NULL, NULL);
    tree_write(*root, "cg/cpu,cpuacct/pod/cpu.cfs_quota_us", "100000\n");
    tree_write(*root, "cg/cpu,cpuacct/pod/cpu.cfs_period_us", "50000\n");
    expect_workers(*root, 2, "2", "/cg/cpu,cpuacct/pod");
}

static void the_tightest_level_wins(void **root)
{
    join(*root, "0::/a/b/c\n", V2_MOUNT);
    tree_write(*root, "cg/cpu.max", "100000 100000\n"); /* above the mount point */
    tree_write(*root, "cg/unified/a/b/c/cpu.max", "max 100000\n");
    tree_write(*root, "cg/unified/a/b/cpu.max", "800000 100000\n");
    tree_write(*root, "cg/unified/a/cpu.max", "300000 100000\n");
    tree_write(*root, "cg/unified/cpu.max", "500000 100000\n");
    expect_workers(*root, 3, "3", "/cg/unified/a");
    tree_write(*root, "cg/unified/cpu.max", "200000 100000\n");
    expect_workers(*root, 2, "2", "/cg/unified");
}

static void a_container_mounts_only_its_own_part(void **root)
{
    join(*root, "0::/docker/abc/job\n",
         "40 21 0:32 /docker/ab /wrong rw - cgroup2 cgroup2 rw\n"
         "41 21 0:32 /docker/abc /my\\040cgroup rw - cgroup2 cgroup2 rw\n");
    tree_write(*root, "wrong/cpu.max", "100000 100000\n");
    tree_write(*root, "my cgroup/job/cpu.max", "400000 100000\n");
    expect_workers(*root, 4, "4", "/my cgroup/job");
}

static void a_quota_above_the_machine_changes_nothing(void **root)
{
    join(*root, "0::/\n", V2_MOUNT);
    tree_write(*root, "cg/unified/cpu.max", "6400000 100000\n");
    expect_workers(*root, 16, NULL, NULL);
}

static void absent_foreign_or_garbled_files_are_no_quota(void **root)
{
    expect_workers(*root, 16, NULL, NULL);
    join(*root, "0::/../elsewhere\n", V2_MOUNT);
    tree_write(*root, "cg/unified/cpu.max", "100000 100000\n");
    expect_workers(*root, 16, NULL, NULL);
    join(*root, "\nnonsense\n0::/\n", "\n - cgroup2 x\n" V2_MOUNT);
    const char *garbled[] = {"", "100000", "100000 0", "-5 100000", "nan nan"};
    for (size_t i = 0; i < G_N_ELEMENTS(garbled); i++) {
        tree_write(*root, "cg/unified/cpu.max", garbled[i]);
        expect_workers(*root, 16, NULL, NULL);
    }
}

int main(void)
{
    g_setenv("HWLOC_PLUGINS_PATH", "", TRUE); /* they only slow the test */
    const struct CMUnitTest tests[] = {
        TREE_TEST(version_1_quotas_round_down_to_at_least_one),
        TREE_TEST(version_2_quotas_round_down_to_at_least_one),
        TREE_TEST(a_version_1_parent_counts),
        TREE_TEST(the_tightest_level_wins),
        TREE_TEST(a_container_mounts_only_its_own_part),
        TREE_TEST(a_quota_above_the_machine_changes_nothing),
        TREE_TEST(absent_foreign_or_garbled_files_are_no_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
