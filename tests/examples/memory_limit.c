/* The cholesky example's memory limit under made-up cgroup trees. */
#include <devices/fake_tree.h>

#include <memory_limit.h>

static void expect_limit(const char *root, size_t bytes, const char *reason)
{
    memory_limit limit = memory_limit_read(root);
    assert_int_equal((size_t)limit.bytes, bytes);
    assert_non_null(strstr(limit.reason, reason));
}

static void version_2_parents_count(void **root)
{
    tree_write(*root, "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
    tree_write(*root, "proc/self/cgroup", "0::/pod/job\n");
    tree_write(*root, "sys/fs/cgroup/pod/job/memory.max", "max\n");
    expect_limit(*root, 8192000, "available");
    tree_write(*root, "sys/fs/cgroup/pod/memory.max", "5000000\n");
    expect_limit(*root, 5000000, "cgroup");
    tree_write(*root, "sys/fs/cgroup/pod/job/memory.max", "4000000\n");
    expect_limit(*root, 4000000, "cgroup");
}

static void a_version_1_container_sees_its_limit_at_the_mount_point(void **root)
{
    tree_write(*root, "proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n0::/\n");
    tree_write(*root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "3000000\n");
    expect_limit(*root, 3000000, "cgroup");
}

static void without_those_files_the_limit_is_what_is_installed(void **root)
{
    assert_string_equal(memory_limit_read(*root).reason, "is installed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(version_2_parents_count),
        TREE_TEST(a_version_1_container_sees_its_limit_at_the_mount_point),
        TREE_TEST(without_those_files_the_limit_is_what_is_installed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
