/* Scopes: waiting, cancelling, scratch and sealing. */
#include <support/script.h>

#include <heddle/scope.h>

#define SCRATCH_SIZE 4096

/* Only AddressSanitizer can tell. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define assert_freed(address, wanted) assert_int_equal(__asan_address_is_poisoned(address), wanted)
#else
#define assert_freed(address, wanted) (void)(address)
#endif

static hd_scope *make_scope(const rig *on, const char *name)
{
    hd_scope *scope = NULL;
    assert_ok(hd_scope_create(on->runtime, name, &scope));
    return scope;
}

static hd_buffer *make_scratch(hd_scope *scope)
{
    hd_buffer *scratch = NULL;
    assert_ok(hd_scope_scratch(scope, SCRATCH_SIZE, &scratch));
    return scratch;
}

/* Writes ones, and says where if it has a context. */
static hd_status fill(const hd_call *call)
{
    void **place = context_of(call);
    memset(call->operands[0].data, 1, call->operands[0].width);
    if (place)
        *place = call->operands[0].data;
    return HD_OK;
}

static hd_status add_up(const hd_call *call)
{
    const unsigned char *bytes = call->operands[0].data;
    for (size_t i = 0; i < call->operands[0].width; i++)
        *number_at(call, 1) += bytes[i];
    return HD_OK;
}

/* Adds SCRATCH_SIZE to the counter, by way of scratch that is written before the beacon, if any,
 * and read after it. */
static hd_status submit_job(const rig *on, hd_scope *scope, beacon *pause)
{
    hd_runtime *runtime = on->runtime;
    hd_buffer *scratch;
    hd_task filled, paused = {0};
    require_ok(hd_scope_scratch(scope, SCRATCH_SIZE, &scratch));
    require_ok(hd_submit(
        runtime,
        &(hd_task_desc){SCRIPT(on, fill, NULL), HD_USES(hd_write(scratch)), .scope = scope},
        &filled));
    if (pause)
        require_ok(hd_submit(runtime,
                             &(hd_task_desc){SCRIPT(on, suspend_until_beacon, pause),
                                             HD_AFTER(filled), .scope = scope},
                             &paused));
    return try_submit(runtime, SCRIPT(on, add_up, NULL),
                      HD_USES(hd_read(scratch), hd_commute(on->counter)), HD_AFTER(paused),
                      .scope = scope);
}

static void *address_in_arena(const rig *on, hd_scope *scope)
{
    hd_access access = acquire(on->runtime, hd_write(make_scratch(scope)));
    memset(access.operand.data, 0, SCRATCH_SIZE);
    assert_ok(hd_release(on->runtime, &access));
    return access.operand.data;
}

static void assert_runs_the_next_job(const rig *on)
{
    uint64_t before = read_number(on->runtime, on->counter);
    hd_scope *scope = make_scope(on, NULL);
    assert_ok(submit_job(on, scope, NULL));
    assert_ok(hd_scope_seal(scope));
    assert_ok(hd_scope_wait(scope, HD_FOREVER));
    hd_scope_close(scope);
    assert_int_equal(read_number(on->runtime, on->counter), before + SCRATCH_SIZE);
}

/* The bulk release is a task, so it would be listed. */
static void assert_nothing_is_left(const rig *on)
{
    char *text = NULL;
    assert_ok(hd_dump(on->runtime, HD_DUMP_TEXT, &text));
    assert_string_equal(text, "no task is unfinished\n");
    free(text);
}

static void a_wait_is_for_the_scopes_own_tasks(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, NULL);
    beacon mail = make_beacon(on, NULL);
    submit(on->runtime, SCRIPT(on, suspend_until_beacon, &mail));
    submit(on->runtime, .kernel = on->failing);
    assert_ok(hd_scope_wait(scope, 0));
    assert_ok(submit_job(on, scope, NULL));
    assert_ok(hd_scope_wait(scope, HD_FOREVER));
    assert_int_equal(read_number(on->runtime, on->counter), SCRATCH_SIZE);

    hd_task first = submit(on->runtime, .kernel = on->failing, .scope = scope);
    submit(on->runtime, .kernel = on->failing, .scope = scope);
    for (int round = 0; round < 2; round++) {
        assert_error(hd_scope_wait(scope, HD_FOREVER), HD_FAILED, "it broke");
        assert_int_equal(hd_last_error()->task, first.id);
    }
    beacon_signal(&mail, on);
    rig_wait_for_error(on, HD_FAILED, "it broke");
}

static void a_time_out_after_sealing_frees_nothing_in_use(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, NULL);
    beacon mail = make_beacon(on, NULL);
    assert_ok(submit_job(on, scope, &mail));
    void *arena = address_in_arena(on, scope);
    assert_error(hd_scope_wait(scope, 0), HD_BUSY, "has not finished");
    assert_error(hd_scope_wait(scope, MILLISECOND), HD_TIMEOUT, "in time");
    assert_ok(hd_scope_seal(scope));
    assert_error(hd_scope_wait(scope, MILLISECOND), HD_TIMEOUT, "in time");
    hd_scope_close(scope);
    assert_freed(arena, false);

    /* Had the arena been freed, this would be likely to get its memory. */
    hd_scope *other = make_scope(on, NULL);
    assert_ptr_not_equal(address_in_arena(on, other), arena);
    hd_scope_close(other);

    beacon_signal(&mail, on);
    rig_wait(on);
    assert_int_equal(read_number(on->runtime, on->counter), SCRATCH_SIZE);
    assert_freed(arena, true);
    assert_nothing_is_left(on);
    assert_runs_the_next_job(on);
}

static void an_error_after_sealing_releases_everything(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, NULL);
    beacon mail = make_beacon(on, NULL);
    assert_ok(submit_job(on, scope, &mail));
    void *arena = address_in_arena(on, scope);
    assert_ok(hd_scope_seal(scope));
    assert_ok(hd_signal(on->runtime, &mail.signaller, HD_IO, "no carrier"));
    assert_error(hd_scope_wait(scope, HD_FOREVER), HD_IO, "no carrier");
    assert_freed(arena, true);
    assert_nothing_is_left(on);
    hd_scope_close(scope);
    rig_wait_for_error(on, HD_IO, "no carrier");

    hd_access healed = acquire(on->runtime, hd_write(on->counter));
    *(uint64_t *)healed.operand.data = 0;
    assert_ok(hd_release(on->runtime, &healed));
    assert_runs_the_next_job(on);
}

static hd_status have_a_child_wait(const hd_call *call)
{
    const rig *on = rig_of(call);
    require_child(call, NULL, WAITING_SCRIPT(on, wait_for_beacon, context_of(call)));
    return HD_OK;
}

static void cancelling_reaches_descendants_and_later_tasks(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, NULL);
    beacon never = make_beacon(on, NULL), mail = make_beacon(on, NULL);
    latch ran = LATCH;
    hd_buffer *scratch = make_scratch(scope);
    submit(on->runtime, SCRIPT(on, have_a_child_wait, &never), HD_USES(hd_write(scratch)),
           .scope = scope);
    submit(on->runtime, .kernel = on->signal, SIGNAL(&ran, NULL, 0), HD_USES(hd_write(scratch)),
           .scope = scope);
    submit(on->runtime, SCRIPT(on, suspend_until_beacon, &mail),
           HD_USES(hd_readwrite(on->counter)));
    await_dump(on, "is blocked in a wait");
    assert_ok(hd_scope_cancel(scope));
    submit(on->runtime, .kernel = on->signal, SIGNAL(&ran, NULL, 0), .scope = scope);
    assert_ok(hd_scope_seal(scope));
    assert_error(hd_scope_wait(scope, HD_FOREVER), HD_CANCELLED, "cancelled");
    assert_int_equal(latch_count(&ran), 0);

    beacon_signal(&mail, on);
    assert_int_equal(read_number(on->runtime, on->counter), 1);
    rig_wait_for_error(on, HD_CANCELLED, "cancelled");
    hd_signaller_drop(on->runtime, &never.signaller);
    assert_runs_the_next_job(on);
}

static void *address_of_new_scratch(const rig *on, hd_scope *scope)
{
    void *address = NULL;
    hd_buffer *scratch = make_scratch(scope);
    assert_refused(
        try_submit(on->runtime, .kernel = on->nothing, HD_USES(hd_read(scratch)), .scope = scope),
        "no earlier task writes");
    hd_task task =
        submit(on->runtime, SCRIPT(on, fill, &address), HD_USES(hd_write(scratch)), .scope = scope);
    hd_buffer_drop(scratch);
    assert_ok(hd_wait(on->runtime, task, HD_FOREVER));
    assert_int_equal((uintptr_t)address % 64, 0);
    return address;
}

static void dropped_scratch_is_reused_only_once_its_tasks_are_over(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, NULL);
    hd_buffer *scratch = make_scratch(scope);
    hd_access held = acquire(on->runtime, hd_write(scratch));
    hd_buffer_drop(scratch);
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < 500; i++)
        g_hash_table_add(addresses, address_of_new_scratch(on, scope));
    assert_false(g_hash_table_contains(addresses, held.operand.data));
    assert_in_range(g_hash_table_size(addresses), 1, 100);

    assert_ok(hd_release(on->runtime, &held));
    assert_ok(hd_scope_wait(scope, HD_FOREVER));
    bool reused = false;
    for (guint i = 0; !reused && i <= g_hash_table_size(addresses); i++) {
        hd_access access = acquire(on->runtime, hd_write(make_scratch(scope)));
        reused = access.operand.data == held.operand.data;
        assert_ok(hd_release(on->runtime, &access));
    }
    assert_true(reused);
}

static hd_status submit_children_after_the_seal(const hd_call *call)
{
    const rig *on = rig_of(call);
    const beacon *sealed = context_of(call);
    hd_region scratch = hd_call_region(call, 0);
    require_ok(hd_wait(on->runtime, sealed->event, HD_FOREVER));
    require_child(call, NULL, SCRIPT(on, fill, NULL), HD_USES(hd_write(scratch)));
    require_child(call, NULL, SCRIPT(on, add_up, NULL),
                  HD_USES(hd_read(scratch), hd_readwrite(on->counter)));
    return HD_OK;
}

static void sealing_refuses_tasks_but_not_children(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, "frame");
    beacon sealed = make_beacon(on, NULL);
    hd_buffer *scratch = make_scratch(scope);
    submit(on->runtime, WAITING_SCRIPT(on, submit_children_after_the_seal, &sealed),
           HD_USES(hd_write(scratch), hd_readwrite(on->counter)), .scope = scope);
    assert_ok(hd_scope_seal(scope));
    assert_ok(hd_scope_seal(scope));
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, .scope = scope),
                   "scope \"frame\" is sealed");
    assert_refused(hd_scope_scratch(scope, 8, &scratch), "scope \"frame\" is sealed");
    beacon_signal(&sealed, on);
    assert_ok(hd_scope_wait(scope, HD_FOREVER));
    assert_int_equal(read_number(on->runtime, on->counter), SCRATCH_SIZE);
}

static hd_status use_scopes_of_its_own(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_scope *outer = context_of(call), *waited, *cancelled, *forgotten;
    require_refused(try_submit(on->runtime, .kernel = on->nothing, .scope = outer),
                    "level of nesting");
    require_refused(hd_scope_wait(outer, HD_FOREVER), "only for its descendants");

    uint64_t before = *number_at(call, 0);
    require_ok(hd_scope_create(on->runtime, NULL, &waited));
    require_ok(submit_job(on, waited, NULL));
    require_ok(hd_scope_seal(waited));
    require_ok(hd_scope_wait(waited, HD_FOREVER));
    hd_scope_close(waited);
    require(*number_at(call, 0) == before + SCRATCH_SIZE);

    require_ok(hd_scope_create(on->runtime, NULL, &cancelled));
    require_ok(hd_scope_cancel(cancelled));
    require_child(call, NULL, .kernel = on->failing, .scope = cancelled);
    require_error(hd_wait_all(on->runtime, HD_FOREVER), HD_CANCELLED, "(failing");

    require_ok(hd_scope_create(on->runtime, NULL, &forgotten));
    return submit_job(on, forgotten, NULL);
}

static void a_kernels_scopes_end_with_its_task(void **state)
{
    const rig *on = *state;
    hd_scope *scope = make_scope(on, NULL);
    for (int i = 0; i < 20; i++)
        submit(on->runtime, WAITING_SCRIPT(on, use_scopes_of_its_own, scope),
               HD_USES(hd_readwrite(on->counter)), .scope = scope);
    assert_ok(hd_scope_wait(scope, HD_FOREVER));
    assert_nothing_is_left(on);
    assert_int_equal(read_number(on->runtime, on->counter), 40 * SCRATCH_SIZE);
}

static void misuse_is_refused(void **state)
{
    const rig *on = *state;
    rig other = rig_plain(1);
    hd_scope *scope = make_scope(on, NULL), *second = make_scope(on, NULL);
    hd_buffer *scratch = make_scratch(scope), *unmade;
    hd_use use = hd_write(scratch);
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(use)),
                   "a scope that the task is not in");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(use), .scope = second),
                   "a scope that the task is not in");
    assert_refused(try_submit(other.runtime, .kernel = other.nothing, .scope = scope),
                   "another runtime");
    assert_refused(hd_buffer_unwrap(scratch), "it is scratch");
    assert_refused(hd_scope_scratch(scope, 0, &unmade), "may not be zero");
    assert_refused(hd_scope_scratch(scope, SIZE_MAX, &unmade), "address space");
    assert_refused(hd_scope_scratch(scope, 8, NULL), "NULL");
    assert_refused(hd_scope_create(on->runtime, NULL, NULL), "NULL");
    assert_refused(hd_scope_wait(NULL, 0), "NULL");
    assert_refused(hd_scope_cancel(NULL), "NULL");
    assert_refused(hd_scope_seal(NULL), "NULL");
    hd_scope_close(NULL);
    rig_close(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(a_wait_is_for_the_scopes_own_tasks),
        EVERYWHERE(a_time_out_after_sealing_frees_nothing_in_use),
        EVERYWHERE(an_error_after_sealing_releases_everything),
        EVERYWHERE(cancelling_reaches_descendants_and_later_tasks),
        EVERYWHERE_WITH(dropped_scratch_is_reused_only_once_its_tasks_are_over, "window = 16;"),
        EVERYWHERE(sealing_refuses_tasks_but_not_children),
        EVERYWHERE(a_kernels_scopes_end_with_its_task),
        ONCE(misuse_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
