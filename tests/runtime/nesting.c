/* Tasks that submit tasks: their order, their waits, and what passes outwards. */
#include <support/script.h>

static hd_status spell_in_two_levels(const hd_call *call)
{
    const rig *on = rig_of(call);
    GString *diary = context_of(call);
    hd_use use = hd_readwrite(hd_call_region(call, 0));
    bool outer = diary->len == 1;
    g_string_append_c(diary, outer ? 'b' : 'd');
    require_child(call, NULL, .kernel = on->note, HD_USES(use), NOTE(diary, outer ? 'c' : 'e'));
    if (outer) {
        require_child(call, NULL, SCRIPT(on, spell_in_two_levels, diary), HD_USES(use));
        require_child(call, NULL, .kernel = on->note, HD_USES(use), NOTE(diary, 'f'));
    }
    return HD_OK;
}

static void children_take_their_parents_place(void **state)
{
    const rig *on = *state;
    hd_use use = hd_readwrite(on->counter);
    for (int round = 0; round < 50; round++) {
        g_autoptr(GString) diary = g_string_new(NULL);
        submit(on->runtime, .kernel = on->note, HD_USES(use), NOTE(diary, 'a'));
        submit(on->runtime, SCRIPT(on, spell_in_two_levels, diary), HD_USES(use));
        submit(on->runtime, .kernel = on->note, HD_USES(use), NOTE(diary, 'g'));
        rig_wait(on);
        assert_string_equal(diary->str, "abcdefg");
    }
}

/* Its operand holds n, and gets the nth number. */
static hd_status fibonacci(const hd_call *call)
{
    const rig *on = rig_of(call);
    uint64_t n = *number_at(call, 0);
    if (n < 2)
        return HD_OK;
    uint64_t parts[] = {n - 1, n - 2};
    hd_buffer *buffers[2];
    hd_task children[2];
    for (int i = 0; i < 2; i++) {
        require_ok(hd_buffer_wrap(on->runtime, &parts[i], sizeof n, &buffers[i]));
        require_child(call, &children[i], WAITING_SCRIPT(on, fibonacci, NULL),
                      HD_USES(hd_readwrite(buffers[i])));
    }
    if (n % 3 == 1)
        require_ok(hd_wait_all(on->runtime, HD_FOREVER));
    if (n % 3 == 2)
        require_ok(hd_wait_each(on->runtime, children, 2, HD_FOREVER));
    for (int i = 0; i < 2; i++)
        require_ok(hd_buffer_unwrap(buffers[i]));
    *number_at(call, 0) = parts[0] + parts[1];
    return HD_OK;
}

static void recursion_with_waits_gives_fibonacci_numbers(void **state)
{
    const rig *on = *state;
    rig_increment(on, 12);
    submit(on->runtime, WAITING_SCRIPT(on, fibonacci, NULL), HD_USES(hd_readwrite(on->counter)));
    assert_int_equal(read_number(on->runtime, on->counter), 144);
}

/* Counts the levels on the way down, and again on the way up. */
static hd_status descend_and_wait(const hd_call *call)
{
    const rig *on = rig_of(call);
    const uint64_t *depth = context_of(call);
    uint64_t level = ++*number_at(call, 0);
    if (level < *depth) {
        hd_task child;
        require_child(call, &child, WAITING_SCRIPT(on, descend_and_wait, context_of(call)),
                      HD_USES(hd_readwrite(on->counter)));
        require_ok(hd_wait(on->runtime, child, HD_FOREVER));
    }
    require((*number_at(call, 0))++ == 2 * *depth - level);
    return HD_OK;
}

static void wait_at_each_level(const rig *on, uint64_t depth)
{
    submit(on->runtime, WAITING_SCRIPT(on, descend_and_wait, &depth),
           HD_USES(hd_readwrite(on->counter)));
    assert_int_equal(read_number(on->runtime, on->counter), 2 * depth);
}

static void submit_and_wait_nests_eight_deep(void **state)
{
    wait_at_each_level(*state, 8);
}

static void submit_and_wait_nests_a_thousand_deep(void **state)
{
    wait_at_each_level(*state, 1000);
}

static hd_status descend(const hd_call *call)
{
    if (++*number_at(call, 0) == 1000)
        return hd_fail("at the bottom");
    require_child(call, NULL, SCRIPT(rig_of(call), descend, NULL),
                  HD_USES(hd_readwrite(hd_call_region(call, 0))));
    return HD_OK;
}

static void a_failure_rises_through_a_thousand_parents(void **state)
{
    const rig *on = *state;
    hd_access access;
    hd_task top =
        submit(on->runtime, SCRIPT(on, descend, NULL), HD_USES(hd_readwrite(on->counter)));
    assert_error(hd_wait(on->runtime, top, HD_FOREVER), HD_FAILED, "at the bottom");
    assert_int_not_equal(hd_last_error()->task, top.id);
    assert_error(hd_acquire(on->runtime, hd_read(on->counter), NULL, &access), HD_FAILED,
                 "at the bottom");
    rig_wait_for_error(on, HD_FAILED, "at the bottom");
}

static hd_status submit_many(const hd_call *call)
{
    for (int i = 0; i < 500; i++)
        require_child(call, NULL, .kernel = rig_of(call)->increment,
                      HD_USES(hd_readwrite(hd_call_region(call, 0))));
    return HD_OK;
}

static void a_full_window_does_not_hold_a_task_back(void **state)
{
    const rig *on = *state;
    for (int i = 0; i < 6; i++)
        submit(on->runtime, SCRIPT(on, submit_many, NULL), HD_USES(hd_commute(on->counter)));
    assert_int_equal(read_number(on->runtime, on->counter), 3000);
}

static hd_status submit_for_block(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_region own = hd_range(hd_call_region(call, 0).buffer, 8 * (size_t)call->block, 8);
    for (uint32_t i = 0; i <= call->block; i++)
        require_child(call, NULL, .kernel = on->increment, HD_USES(hd_reduce(own, on->sum)));
    return hd_wait_all(on->runtime, HD_FOREVER);
}

static void each_block_has_children_of_its_own(void **state)
{
    const rig *on = *state;
    uint64_t numbers[12] = {0};
    hd_buffer *buffer = make_wrapped(on->runtime, numbers, sizeof numbers);
    submit(on->runtime, WAITING_SCRIPT(on, submit_for_block, NULL), HD_USES(hd_readwrite(buffer)),
           .blocks = G_N_ELEMENTS(numbers));
    assert_ok(hd_buffer_unwrap(buffer));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        assert_int_equal(numbers[i], i + 1);
}

typedef struct relatives {
    beacon known; /* signalled once the handles are filled in */
    hd_task elder, younger;
} relatives;

static hd_status wait_for_relatives(const hd_call *call)
{
    const rig *on = rig_of(call);
    const relatives *all = context_of(call);
    size_t index;
    require_ok(hd_wait(on->runtime, all->known.event, HD_FOREVER));
    require_refused(hd_wait(on->runtime, all->elder, HD_FOREVER), "(waiting script", "descendants");
    require_refused(hd_wait(on->runtime, all->younger, 0), "descendants");
    require_refused(hd_wait_any(on->runtime, &all->younger, 1, HD_FOREVER, &index), "descendants");
    require_refused(hd_wait_each(on->runtime, (hd_task[]){all->known.event, all->elder}, 2, 1),
                    "descendants");
    return HD_OK;
}

static hd_status have_a_child_wait_for_relatives(const hd_call *call)
{
    const rig *on = rig_of(call);
    require_child(call, NULL, WAITING_SCRIPT(on, wait_for_relatives, context_of(call)));
    return HD_OK;
}

static void waits_for_siblings_and_ancestors_are_refused(void **state)
{
    const rig *on = *state;
    static const hd_cpu_function bodies[] = {wait_for_relatives, have_a_child_wait_for_relatives};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        relatives all = {.known = make_beacon(on, NULL)};
        all.elder = submit(on->runtime, WAITING_SCRIPT(on, bodies[i], &all));
        all.younger = submit(on->runtime, WAITING_SCRIPT(on, bodies[i], &all));
        beacon_signal(&all.known, on);
        rig_wait(on);
    }
}

static hd_status acquire_after_children(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_access access, second;
    for (int i = 0; i < 5; i++)
        require_child(call, NULL, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)));
    require_ok(hd_acquire(on->runtime, hd_readwrite(on->counter), NULL, &access));
    *(uint64_t *)access.operand.data *= 10;
    require_child(call, NULL, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)));
    require_error(hd_acquire(on->runtime, hd_read(on->counter), NULL, &second), HD_STALLED,
                  "own acquire");
    require_error(hd_wait_all(on->runtime, HD_FOREVER), HD_STALLED, "own acquire");
    return hd_release(on->runtime, &access);
}

static void a_kernels_acquire_is_one_of_its_children(void **state)
{
    const rig *on = *state;
    submit(on->runtime, WAITING_SCRIPT(on, acquire_after_children, NULL),
           HD_USES(hd_readwrite(on->counter)));
    assert_int_equal(read_number(on->runtime, on->counter), 51);
}

/* With a context, it waits and so takes the failure upon itself. */
static hd_status have_one_half_fail(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_buffer *pair = hd_call_region(call, 0).buffer;
    require_child(call, NULL, .kernel = on->increment, HD_USES(hd_readwrite(hd_range(pair, 0, 8))));
    require_child(call, NULL, .kernel = on->failing, HD_USES(hd_write(hd_range(pair, 8, 8))));
    if (context_of(call))
        require_error(hd_wait_all(on->runtime, HD_FOREVER), HD_FAILED, "it broke");
    return HD_OK;
}

static void a_childs_failure_spoils_only_its_own_bytes(void **state)
{
    const rig *on = *state;
    for (int waits = 0; waits < 2; waits++) {
        hd_buffer *pair = make_zeroed(on->runtime, 16);
        hd_task parent =
            submit(on->runtime, WAITING_SCRIPT(on, have_one_half_fail, waits ? &waits : NULL),
                   HD_USES(hd_readwrite(pair)));
        hd_task reader =
            submit(on->runtime, .kernel = on->nothing, HD_USES(hd_read(hd_range(pair, 8, 1))));
        assert_int_equal(hd_wait(on->runtime, parent, HD_FOREVER), waits ? HD_OK : HD_FAILED);
        assert_error(hd_wait(on->runtime, reader, HD_FOREVER), HD_FAILED, "(failing", "it broke");
        rig_wait_for_error(on, HD_FAILED, "it broke");
        assert_int_equal(read_number(on->runtime, pair), 1);
        assert_error(hd_buffer_unwrap(pair), HD_FAILED, "it broke");
    }
}

static hd_status make_buffers(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_buffer **made = context_of(call);
    hd_buffer_desc desc = {.size = 8, .flags = HD_BUFFER_ZEROED};
    hd_buffer *temporary;
    require_ok(hd_buffer_create(on->runtime, &desc, &made[0]));
    require_ok(hd_buffer_create(on->runtime, &desc, &made[1]));
    require_ok(hd_buffer_create(on->runtime, &desc, &temporary));
    require_child(call, NULL, .kernel = on->increment,
                  HD_USES(hd_commute(made[0]), hd_readwrite(temporary)));
    require_child(call, NULL, .kernel = on->failing, HD_USES(hd_write(made[1])));
    hd_buffer_drop(temporary);
    return HD_OK;
}

static hd_status use_a_childs_buffers(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_buffer **made = context_of(call);
    require_child(call, NULL, SCRIPT(on, make_buffers, made));
    require_error(hd_wait_all(on->runtime, HD_FOREVER), HD_FAILED, "it broke");
    require_child(call, NULL, .kernel = on->increment, HD_USES(hd_readwrite(made[0])));
    return HD_OK;
}

static void buffers_made_in_a_kernel_pass_outwards(void **state)
{
    const rig *on = *state;
    hd_buffer *made[2];
    submit(on->runtime, WAITING_SCRIPT(on, use_a_childs_buffers, made));
    rig_wait(on);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(made[0])));
    assert_int_equal(read_number(on->runtime, made[0]), 3);
    assert_ok(hd_buffer_unwrap(made[0]));
    assert_error(hd_buffer_unwrap(made[1]), HD_FAILED, "it broke");
}

typedef struct family {
    beacon never;
    latch submitted, ran;
    hd_buffer *made;
} family;

static hd_status start_a_family(const hd_call *call)
{
    const rig *on = rig_of(call);
    family *self = context_of(call);
    hd_use use = hd_write(on->counter);
    require_ok(hd_buffer_create(on->runtime, &(hd_buffer_desc){.size = 8}, &self->made));
    require_child(call, NULL, WAITING_SCRIPT(on, wait_for_beacon, &self->never), HD_USES(use));
    require_child(call, NULL, SCRIPT(on, suspend_until_beacon, &self->never));
    for (int i = 0; i < 20; i++)
        require_child(call, NULL, .kernel = on->signal, HD_USES(use), SIGNAL(&self->ran, NULL, 0));
    latch_raise(&self->submitted);
    return HD_OK;
}

static void cancelling_a_parent_cancels_its_descendants(void **state)
{
    const rig *on = *state;
    family all = {make_beacon(on, NULL), LATCH, LATCH, NULL};
    hd_task parent =
        submit(on->runtime, SCRIPT(on, start_a_family, &all), HD_USES(hd_write(on->counter)));
    latch_await(&all.submitted, 1);
    await_dump(on, "is suspended");
    await_dump(on, "is blocked in a wait");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(hd_write(all.made))),
                   "a buffer that a task made");
    assert_ok(hd_cancel(on->runtime, parent));
    rig_wait_for_error(on, HD_CANCELLED, "was cancelled");
    assert_int_equal(latch_count(&all.ran), 0);
    assert_error(hd_buffer_unwrap(on->counter), HD_CANCELLED, "was cancelled");
    hd_signaller_drop(on->runtime, &all.never.signaller);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(children_take_their_parents_place),
        EVERYWHERE(recursion_with_waits_gives_fibonacci_numbers),
        EVERYWHERE(submit_and_wait_nests_eight_deep),
        EVERYWHERE(submit_and_wait_nests_a_thousand_deep),
        EVERYWHERE(a_failure_rises_through_a_thousand_parents),
        EVERYWHERE_WITH(a_full_window_does_not_hold_a_task_back, "window = 2;"),
        EVERYWHERE(each_block_has_children_of_its_own),
        EVERYWHERE(waits_for_siblings_and_ancestors_are_refused),
        EVERYWHERE(a_kernels_acquire_is_one_of_its_children),
        EVERYWHERE(a_childs_failure_spoils_only_its_own_bytes),
        EVERYWHERE(buffers_made_in_a_kernel_pass_outwards),
        EVERYWHERE(cancelling_a_parent_cancels_its_descendants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
