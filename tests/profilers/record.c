/* The `record` profiler alone. tests/lab/read/ reads what it writes. */
#include "host_double.h"

#include <glib/gstdio.h>
#include <sys/resource.h>

static size_t size_of(const char *path)
{
    GStatBuf file;
    assert_int_equal(g_stat(path, &file), 0);
    return (size_t)file.st_size;
}

/* The example of docs/records.md. These bytes must never change within a version. */
static void the_bytes_are_as_documented(void **state)
{
    (void)state;
    const hd_worker_info core = {sizeof core, "cpu0", "cpu", "core", 0, 3, 0, -1, 0};
    const hd_worker_info *const lanes[] = {&core};
    host_double host = {.plugin = "record",
                        .output = "out",
                        .profile = {.lanes = lanes, .lane_count = 1, .worker_count = 1}};
    const hd_profile_event events[] = {RUN(0, 0, 2, 100, 150), QUEUE(150, 1, 1),
                                       PHASE(0, IDLE, 0, 150, 160), RUN(0, 0, 1, 160, 170),
                                       EVENT_(USE, 1, HD_READ, use, BUFFER_B, 0, 8)};
    double_run(&host, events, G_N_ELEMENTS(events));
    static const char expected[] =
        "\x89HDREC\r\n\x01\x00\x00\x00"
        "HEAD\x07\x00\x00\x00\x23\x1a\xd8\x2a\xf7\x25\x0a\x23"
        "\x01\x01\x02\x77\x73\x00\x00"
        "LANE\x13\x00\x00\x00\x9b\x31\xc6\x9f\x1c\xa0\x40\x66"
        "\x04\x63\x70\x75\x30\x03\x63\x70\x75\x04\x63\x6f\x72\x65\x00\x04\x01\x00\x00"
        "NAME\x05\x00\x00\x00\xb3\xa1\x76\x65\xad\xd8\x8c\xd8"
        "\x00\x00\x02\x6b\x30"
        "EVNT\x0a\x00\x00\x00\x0a\x9a\xcb\x88\x3a\x44\x64\x29"
        "\x0e\x04\xc8\x01\xac\x02\x0e\x01\x78\x28"
        "NAME\x04\x00\x00\x00\x7b\xe3\x9d\x22\x21\x78\x8e\xa6"
        "\x01\x01\x01\x62"
        "EVNT\x06\x00\x00\x00\x84\x12\xdd\x0a\xcd\xdd\x61\x2b"
        "\xe0\x01\x7b\x02\x02\x10"
        "DONE\x00\x00\x00\x00\x00\x00\x00\x00\xe0\xd9\x37\x2d";
    g_autofree char *bytes = read_text("out");
    assert_int_equal(size_of("out"), sizeof expected - 1);
    assert_memory_equal(bytes, expected, sizeof expected - 1);
}

static void each_batch_is_written_as_it_arrives(void **state)
{
    (void)state;
    host_double host = {.plugin = "record", .output = "out"};
    double_open(&host);
    assert_true(size_of("out") > 0);
    const hd_profile_event events[] = {RUN(0, 0, 1, 10, 20), TASK(0, 1, 0), RUN(1, 0, 2, 10, 20)};
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        size_t before = size_of("out");
        assert_int_equal(double_send(&host, &events[i], 1), HD_OK);
        assert_true(size_of("out") > before);
    }
    assert_int_equal(double_close(&host), HD_OK);
}

static long peak_kib(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
#ifdef __APPLE__
    usage.ru_maxrss /= 1024;
#endif
    return usage.ru_maxrss;
}

static void memory_does_not_grow_with_the_run(void **state)
{
    (void)state;
    enum {
        BATCH = 4096,
        BATCHES = 250
    };
    host_double host = {.plugin = "record", .output = "out", .name = "a buffer's name"};
    g_autofree hd_profile_event *events = g_new(hd_profile_event, BATCH);
    double_open(&host);
    long at_first = 0;
    for (uint64_t batch = 0, id = 1; batch < BATCHES; batch++) {
        for (size_t i = 0; i < BATCH; i += 2, id++) {
            events[i] = TASK(0, id, 0);
            events[i + 1] = USE(WRITE, id, 0, 8);
        }
        assert_int_equal(double_send(&host, events, BATCH), HD_OK);
        at_first = batch == 10 ? peak_kib() : at_first;
    }
    assert_int_equal(double_close(&host), HD_OK);
    assert_true(size_of("out") > 10 << 20);
    assert_in_range(peak_kib() - at_first, 0, 1536);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(memory_does_not_grow_with_the_run),
        IN_FOLDER(the_bytes_are_as_documented),
        IN_FOLDER(each_batch_is_written_as_it_arrives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
