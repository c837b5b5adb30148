/* Random graphs, and their later replays on other buffers. */
#include "generator.h"

#define LARGEST_COPY 120

static void record_new_graph(generator *self)
{
    level *outer = self->level;
    step replay = blank_step(self, STEP_REPLAY, NO_STEP);
    replay.graph = replay.index;
    for (size_t count = between(self, 1, MAX_BOUND); count; count--)
        replay.bound[replay.bound_count++] = random_source(self)->area.buffer;
    choose_company(self, &replay);
    emit(self, replay);

    level inner = {.parent = replay.index,
                   .first = replay.index + 1,
                   .depth = outer->depth + 1,
                   .host = outer->host,
                   .block = outer->block,
                   .is_recording = true,
                   .is_within_graph = true};
    for (int i = 0; i < outer->source_count && inner.source_count < MAX_USES; i++) {
        bool is_bound = false;
        for (int k = 0; k < replay.bound_count; k++)
            is_bound |= outer->sources[i].area.buffer == replay.bound[k];
        if (is_bound)
            add_source(&inner, (source){outer->sources[i].area, false, NO_STEP});
    }
    self->level = &inner;
    add_steps(self, outer->depth ? ONE_OF(self, 1, 3, 6) : ONE_OF(self, 0, 2, 5, 5, 12, 12, 30));
    self->level = outer;
    editable_step(self, replay.index)->end = step_count(self->program);
    g_array_append_val(self->graphs, replay.index);
}

static int height_of(const program *whole, const step *top)
{
    int most = 1;
    for (int i = top->index + 1; i < top->end; i++) {
        int height = 0;
        for (int above = i; above != top->index; above = step_at(whole, above)->parent)
            height++;
        most = MAX(most, height);
    }
    return most;
}

static bool fits(const program *whole, const step *first, const step *replay, int buffer)
{
    int place = replay->bound_count;
    for (int i = 0; i < place; i++) {
        if ((replay->bound[i] == buffer) != (first->bound[i] == first->bound[place]))
            return false;
    }
    return buffer_at(whole, buffer)->size == buffer_at(whole, first->bound[place])->size;
}

static bool choose_buffers(generator *self, const step *first, step *replay)
{
    for (int tries = 0; tries < 30 && replay->bound_count < first->bound_count; tries++) {
        int buffer = random_source(self)->area.buffer;
        if (fits(self->program, first, replay, buffer))
            replay->bound[replay->bound_count++] = buffer;
    }
    return replay->bound_count == first->bound_count;
}

static void move_reference(int *reference, int distance)
{
    *reference += *reference == NO_STEP ? 0 : distance;
}

static void move_step(step *copy, int distance)
{
    copy->index += distance;
    copy->end += distance;
    copy->parent += distance;
    move_reference(&copy->scope, distance);
    if (copy->kind > STEP_UNWRAP)
        move_reference(&copy->target, distance);
    for (int i = 0; i < copy->after_count; i++)
        copy->after[i] += distance;
    copy->is_exposed = false;
    copy->cancels = NO_STEP;
}

static void rename_buffers(generator *self, step *copy, int *names)
{
    if (copy->kind == STEP_CREATE) {
        buffer_plan own = *buffer_at(self->program, copy->target);
        own.creator = copy->index;
        names[copy->target] = buffer_count(self->program);
        g_array_append_val(self->program->buffers, own);
    }
    if (copy->kind <= STEP_UNWRAP)
        copy->target = names[copy->target];
    for (int i = 0; i < copy->use_count; i++)
        copy->uses[i].buffer = names[copy->uses[i].buffer];
    for (int i = 0; i < copy->bound_count; i++)
        copy->bound[i] = names[copy->bound[i]];
}

static void copy_recorded_steps(generator *self, const step *first, const step *replay)
{
    int *names = g_new0(int, buffer_count(self->program));
    names[STRANGER] = STRANGER;
    for (int i = 0; i < first->bound_count; i++)
        names[first->bound[i]] = replay->bound[i];
    for (int i = first->index + 1; i < first->end; i++) {
        step copy = *step_at(self->program, i);
        move_step(&copy, replay->index - first->index);
        rename_buffers(self, &copy, names);
        emit(self, copy);
    }
    g_free(names);
}

static bool has_racy_use(const generator *self, const step *replay)
{
    for (const step *one = NULL; (one = next_declared(self->program, replay, one));) {
        for (int u = 0; u < one->use_count; u++) {
            if (is_racy(self, &one->uses[u], true))
                return true;
        }
    }
    return false;
}

static bool replay_old_graph(generator *self)
{
    size_t count = self->graphs->len;
    size_t back = below(self, chance(self, 70) ? MIN(count, 2) : count);
    step first = *step_at(self->program, g_array_index(self->graphs, int, count - 1 - back));
    step replay = blank_step(self, STEP_REPLAY, NO_STEP);
    if (first.end - first.index > LARGEST_COPY ||
        self->level->depth + height_of(self->program, &first) > MAX_DEPTH ||
        !choose_buffers(self, &first, &replay))
        return false;
    replay.graph = first.index;
    replay.end = replay.index + first.end - first.index;
    replay.is_misbound = !is_recorded(&replay) && replay.bound_count > 1 && chance(self, 5);
    choose_company(self, &replay);

    int buffers_before = buffer_count(self->program);
    emit(self, replay);
    copy_recorded_steps(self, &first, &replay);
    if (!has_racy_use(self, &replay))
        return true;
    g_array_set_size(self->program->steps, (guint)replay.index);
    g_array_set_size(self->program->buffers, (guint)buffers_before);
    return false;
}

void add_replay(generator *self)
{
    int index = step_count(self->program);
    if (!self->graphs->len || chance(self, 20) || !replay_old_graph(self))
        record_new_graph(self);
    if (chance(self, self->habits.cancelling * 10))
        add_cancel(self, index);
}
