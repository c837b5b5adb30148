/* The bytes that `graph` finds behind an edge, against marking them one by one. */
#include "profilers/graph/overlap.h"
#include "reading.h"

enum {
    BUFFER_BYTES = 256
};

static void mark(const box *shape, unsigned char *bytes, unsigned char bit)
{
    for (uint64_t plane = 0; plane < shape->planes; plane++) {
        for (uint64_t row = 0; row < shape->rows; row++) {
            uint64_t begin = shape->offset + plane * shape->plane_pitch + row * shape->pitch;
            assert_true(begin + shape->width <= BUFFER_BYTES);
            for (uint64_t i = 0; i < shape->width; i++)
                bytes[begin + i] |= bit;
        }
    }
}

static uint64_t below(GRand *random, int limit)
{
    return (uint64_t)g_rand_int_range(random, 0, limit);
}

static box random_box(GRand *random)
{
    box shape = {
        below(random, 24), below(random, 8), 1 + below(random, 5), 0, 1 + below(random, 3), 0};
    shape.pitch = g_rand_boolean(random) ? 8 : shape.width + below(random, 4);
    shape.plane_pitch = (shape.rows - 1) * shape.pitch + shape.width + below(random, 9);
    return shape;
}

static void random_boxes_share_exactly_these_bytes(void **state)
{
    (void)state;
    GRand *random = g_rand_new_with_seed(1);
    int scattered = 0, in_planes = 0;
    for (int round = 0; round < 30000; round++) {
        box one = random_box(random);
        box other = random_box(random);
        overlap found = overlap_of(&one, &other);
        unsigned char bytes[BUFFER_BYTES] = {0};
        mark(&one, bytes, 1);
        mark(&other, bytes, 2);
        if (found.bytes && found.is_box)
            mark(&found.shape, bytes, 4);

        uint64_t count = 0, last = 0;
        for (uint64_t i = 0; i < BUFFER_BYTES; i++) {
            bool shared = (bytes[i] & 3) == 3;
            if (shared && count++ == 0)
                assert_int_equal(found.first, i);
            last = shared ? i : last;
            if (found.is_box && shared != (bytes[i] >= 4))
                fail_msg("round %d is wrong about byte %d", round, (int)i);
        }
        assert_int_equal(found.bytes, count);
        assert_true(!count || found.last == last);
        scattered += count && !found.is_box;
        in_planes += count && found.is_box && found.shape.planes > 1;
    }
    assert_true(scattered > 100 && in_planes > 100);
    g_rand_free(random);
}

static void assert_described(box one, box other, const char *expected)
{
    overlap found = overlap_of(&one, &other);
    g_autofree char *text = overlap_describe(&found, " ");
    assert_string_equal(text + 1, expected);
}

static void each_shape_has_its_words(void **state)
{
    (void)state;
    box all = {0, UINT64_C(1) << 50, 1, 0, 1, 0};
    box planes = {4, 2, 3, 8, 5, 100};
    assert_described(all, (box){8, 4, 5, 4, 2, 20}, "bytes 8 to 47");
    assert_described(planes, planes, "5 planes (pitch 100) of 3 rows (pitch 8) of 2 bytes at 4");
    assert_described((box){0, 4, 3, 8, 1, 0}, (box){2, 15, 1, 0, 1, 0}, "7 of bytes 2 to 16");
    /* Walking these rows would never end. */
    box tall = {0, 8, UINT64_C(1) << 40, 64, 1, 0};
    assert_described(all, tall, "1099511627776 rows (pitch 64) of 8 bytes at 0");
    assert_described(tall, (box){68, 8, tall.rows, 64, 1, 0},
                     "1099511627775 rows (pitch 64) of 4 bytes at 68");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_boxes_share_exactly_these_bytes),
        cmocka_unit_test(each_shape_has_its_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
