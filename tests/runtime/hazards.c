/* A child may use only what its parent declared, and no more strongly. */
#include <support/script.h>

typedef struct attempt {
    hd_task_desc child;
    hd_status status;
    char message[512];
} attempt;

static hd_status make_attempt(const hd_call *call)
{
    attempt *self = context_of(call);
    self->status = hd_submit_sized(hd_call_runtime(call), sizeof self->child, "child.c", 9,
                                   &self->child, NULL);
    g_strlcpy(self->message, self->status ? hd_last_error()->message : "", sizeof self->message);
    return HD_OK;
}

static attempt try_child(const rig *on, hd_use first, hd_use second, hd_task_desc child)
{
    attempt result = {.child = child};
    result.child.kernel = on->nothing;
    submit(on->runtime, SCRIPT(on, make_attempt, &result), HD_USES(first, second));
    rig_wait(on);
    return result;
}

static attempt try_use(const rig *on, hd_use declared, hd_use wanted)
{
    return try_child(on, declared, hd_read(on->counter), (hd_task_desc){HD_USES(wanted)});
}

#define assert_hazard(result, ...)                  \
    do {                                            \
        attempt made = result;                      \
        assert_int_equal(made.status, HD_INVALID);  \
        assert_contains(made.message, __VA_ARGS__); \
    } while (0)

static void assert_accepted(attempt result)
{
    assert_string_equal(result.message, "");
    assert_int_equal(result.status, HD_OK);
}

static hd_buffer *make_image(const rig *on)
{
    hd_buffer *image;
    hd_buffer_desc desc = {.size = 100, .name = "image", .flags = HD_BUFFER_ZEROED};
    assert_ok(hd_buffer_create(on->runtime, &desc, &image));
    return image;
}

static void a_refusal_names_both_tasks_and_the_region(void **state)
{
    const rig *on = *state;
    hd_buffer *image = make_image(on);
    assert_hazard(
        try_use(on, hd_readwrite(hd_range(image, 0, 50)), hd_write(hd_range(image, 40, 20))),
        "task (nothing, submitted at child.c:9) was refused", "hazard",
        "writes bytes 50 to 59 of buffer \"image\"", "its parent, task 1 (script", "hazards.c",
        "did not declare");
    assert_hazard(try_use(on, hd_read(on->counter), hd_read(image)),
                  "reads bytes 0 to 99 of buffer \"image\"", "did not declare");
}

static void a_child_may_not_be_stronger(void **state)
{
    static const struct {
        hd_mode declared;
        const char *fault;
    } parents[] = {{HD_READ, "only for reading"}, {HD_WRITE, NULL},
                   {HD_READWRITE, NULL},          {HD_COMMUTE, NULL},
                   {HD_REDUCE, "private copy"},   {HD_UNTRACKED, "only as untracked"}};
    const rig *on = *state;
    hd_region bytes = hd_range(make_image(on), 8, 8);
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        for (hd_mode wanted = HD_READ; wanted <= HD_UNTRACKED; wanted++) {
            hd_mode declared = parents[i].declared;
            attempt result =
                try_use(on, hd_use_of(bytes, declared, on->sum), hd_use_of(bytes, wanted, on->sum));
            if (!parents[i].fault || wanted == HD_UNTRACKED ||
                (declared == HD_READ && wanted == HD_READ))
                assert_accepted(result);
            else
                assert_hazard(result, "bytes 8 to 15", parents[i].fault);
        }
    }
}

static void coverage_is_exact(void **state)
{
    const rig *on = *state;
    hd_buffer *image = make_image(on);
    hd_use tile = hd_readwrite(hd_box(image, 12, 4, 4, 10));
    assert_accepted(try_use(on, tile, hd_write(hd_box(image, 23, 3, 3, 10))));
    assert_accepted(try_use(on, tile, hd_write(hd_box(image, 12, 4, 2, 20))));
    assert_accepted(try_use(on, tile, hd_read(hd_range(image, 42, 4))));
    assert_hazard(try_use(on, tile, hd_read(hd_range(image, 22, 5))), "bytes 26 to 26");
    assert_hazard(try_use(on, tile, hd_read(hd_box(image, 22, 4, 4, 10))), "hazard");
    assert_hazard(try_use(on, tile, hd_read(hd_box(image, 12, 1, 3, 12))), "bytes 36 to 36");
    assert_hazard(try_use(on, tile, hd_read(hd_range(image, 99, 2))), "out of bounds");
}

static void a_child_may_span_two_of_its_parents_uses(void **state)
{
    const rig *on = *state;
    hd_buffer *image = make_image(on);
    hd_use low = hd_read(hd_range(image, 0, 50)), high = hd_write(hd_range(image, 50, 50));
    assert_accepted(try_child(on, low, high, (hd_task_desc){HD_USES(hd_read(image))}));
    assert_hazard(try_child(on, low, high, (hd_task_desc){HD_USES(hd_write(image))}),
                  "bytes 0 to 49", "only for reading");
}

static void gates_and_edges_stay_within_the_parent(void **state)
{
    const rig *on = *state;
    hd_use use = hd_read(on->counter);
    hd_region gate = hd_range(make_image(on), 0, 1);
    hd_task outsider = submit(on->runtime, .kernel = on->nothing);
    assert_hazard(try_child(on, use, use, (hd_task_desc){.gate = &gate}), "hazard", "\"image\"");
    assert_hazard(try_child(on, use, use, (hd_task_desc){HD_AFTER(outsider)}),
                  "not an earlier sibling");
}

static hd_status reach_for_more(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_access access;
    require_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(hd_write(on->counter))),
                    "only for reading");
    require_refused(hd_try_acquire(on->runtime, hd_write(on->counter), NULL, &access), "hazard");
    return HD_OK;
}

static hd_status pass_on_less(const hd_call *call)
{
    const rig *on = rig_of(call);
    require_child(call, NULL, SCRIPT(on, reach_for_more, NULL), HD_USES(hd_read(on->counter)));
    return HD_OK;
}

static void a_grandparents_uses_grant_nothing(void **state)
{
    const rig *on = *state;
    submit(on->runtime, SCRIPT(on, pass_on_less, NULL), HD_USES(hd_readwrite(on->counter)));
    rig_wait(on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ONCE(a_refusal_names_both_tasks_and_the_region),
        ONCE(a_child_may_not_be_stronger),
        ONCE(coverage_is_exact),
        ONCE(a_child_may_span_two_of_its_parents_uses),
        ONCE(gates_and_edges_stay_within_the_parent),
        ONCE(a_grandparents_uses_grant_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
