#include "trainer.h"

#include "../common/access.h"

#include <heddle/ranks.h>

#define BETA1 0.9
#define BETA2 0.95
#define ADAMW_EPSILON 1e-8
#define CONTROL_COUNT 3

double trainer_bytes(const model *network, method how, share part)
{
    const recipe *plan = &network->sizes;
    bool holds_gradients = plan->local_steps || part.count < plan->batch;
    double vectors = (double)(held_count(plan) - WEIGHTS + holds_gradients);
    return sizeof(float) * (vectors * (double)network->length +
                            model_activation_floats(network, part.count, how.recomputes));
}

static hd_status create_tensor(trainer *self, held which)
{
    const recipe *sizes = &self->network->sizes;
    size_t tokens = self->part.count * sizes->context;
    hd_tensor *made = &self->tensors[which];
    if (which == TOKENS)
        return hd_tensor_create(self->runtime, HD_I32, HD_SHAPE(2, tokens), made);
    if (which == PLACES)
        return hd_tensor_create(self->runtime, HD_I32, HD_SHAPE(tokens, 2), made);
    size_t length = which == FREQUENCIES ? sizes->width / sizes->heads / 2
                    : which == CONTROLS  ? CONTROL_COUNT
                    : which == LOSS      ? 1
                                         : self->network->length;
    return hd_tensor_create(self->runtime, HD_F32, 1, &length, made);
}

static void fill_places(const trainer *self, int32_t (*places)[2])
{
    size_t context = self->network->sizes.context;
    for (size_t i = 0; i < self->part.count * context; i++) {
        places[i][0] = (int32_t)(i / context);
        places[i][1] = (int32_t)(i % context);
    }
}

static hd_status fill_tensor(trainer *self, held which)
{
    if (which != PLACES && which != FREQUENCIES && which != WEIGHTS && which != OUTER_WEIGHTS)
        return HD_OK;
    hd_access access;
    TRY(tensor_acquire(self->runtime, self->tensors[which], HD_WRITE, &access));
    if (which == PLACES)
        fill_places(self, access.operand.data);
    else if (which == FREQUENCIES)
        model_fill_frequencies(self->network, access.operand.data);
    else
        model_fill_weights(self->network, access.operand.data);
    return hd_release(self->runtime, &access);
}

static hd_via via_of(const trainer *self, hd_graph *record)
{
    return (hd_via)HD_VIA(.ops = self->ops, .record = record,
                          .where = self->where.device ? &self->where : NULL);
}

static hd_status update(const void *updater, const hd_via *via, const parameter *which,
                        hd_tensor gradient)
{
    const trainer *self = updater;
    const hd_tensor *all = self->tensors;
    return hd_adamw(via, &(hd_adamw_desc){part_of(all[WEIGHTS], which), gradient,
                                          part_of(all[FIRST_MOMENT], which),
                                          part_of(all[SECOND_MOMENT], which),
                                          .controls = all[CONTROLS], BETA1, BETA2, ADAMW_EPSILON,
                                          which->rows ? self->network->sizes.weight_decay : 0});
}

static hd_status combine_gradients(const trainer *self, hd_graph *record, hd_function function,
                                   size_t first, size_t count)
{
    if (hd_rank_count(self->runtime) == 1)
        return HD_OK;
    hd_region floats =
        hd_range(self->buffers[GRADIENTS], first * sizeof(float), count * sizeof(float));
    return hd_exchange(self->runtime,
                       &(hd_exchange_desc){HD_ALLREDUCE, floats, .type = HD_F32,
                                           .function = function, .record = record},
                       NULL);
}

/* In the order in which the gradients come, so that a stage is summed and updated while the
 * backward pass is in those before it. */
static hd_status sum_and_update(const trainer *self, const hd_via *via)
{
    const model *network = self->network;
    size_t end = network->length;
    for (size_t i = network->parameter_count, last = i; i--;) {
        const parameter *first = &network->parameters[i];
        if (!first->starts_stage)
            continue;
        TRY(combine_gradients(self, via->record, HD_SUM, first->first, end - first->first));
        for (const parameter *one = first; one < network->parameters + last; one++)
            TRY(update(self, via, one, part_of(self->tensors[GRADIENTS], one)));
        end = first->first;
        last = i;
    }
    return HD_OK;
}

/* The sequences whose mean loss a rank's step descends. */
static size_t sequences_averaged(const trainer *self)
{
    const recipe *plan = &self->network->sizes;
    return plan->local_steps ? self->part.count : plan->batch;
}

static hd_status submit_step(const trainer *self, hd_graph *record)
{
    const model *network = self->network;
    const recipe *plan = &network->sizes;
    const hd_tensor *all = self->tensors;
    hd_via via = via_of(self, record);
    /* If gradients shared memory, the backward pass would have to wait for each sum. */
    bool sums = sequences_averaged(self) > self->part.count;
    pass wanted = {network,
                   all[WEIGHTS],
                   all[GRADIENTS],
                   hd_tensor_select(all[TOKENS], 0, 0),
                   hd_tensor_select(all[TOKENS], 0, 1),
                   all[FREQUENCIES],
                   all[PLACES],
                   all[LOSS],
                   .scale = 1 / (float)(sequences_averaged(self) * plan->context),
                   self->how.recomputes,
                   sums ? NULL : update,
                   self};
    TRY(model_differentiate(&via, self->tape, &wanted));
    return sums ? sum_and_update(self, &via) : HD_OK;
}

hd_status trainer_create(trainer *self, hd_runtime *runtime, hd_ops *ops, const char *device,
                         const model *network, method how)
{
    *self = (trainer){runtime,
                      ops,
                      {.device = device},
                      network,
                      how,
                      share_of(network->sizes.batch, hd_rank(runtime), hd_rank_count(runtime)),
                      .held_count = held_count(&network->sizes)};
    for (held which = 0; which < self->held_count; which++) {
        TRY(create_tensor(self, which));
        self->buffers[which] = self->tensors[which].buffer;
        TRY(fill_tensor(self, which));
    }
    hd_graph_desc boundary = {"step", self->buffers, .buffer_count = self->held_count};
    if (!how.is_eager)
        TRY(hd_graph_begin(runtime, &boundary, &self->step));
    hd_via via = via_of(self, self->step);
    TRY(hd_tape_create(&via, &self->tape));
    if (how.is_eager)
        return HD_OK;
    TRY(submit_step(self, self->step));
    hd_tape_free(self->tape);
    self->tape = NULL;
    return hd_graph_end(self->step);
}

void trainer_free(trainer *self)
{
    hd_tape_free(self->tape);
    hd_graph_drop(self->step);
    for (held which = 0; which < HELD_COUNT; which++)
        hd_buffer_drop(self->buffers[which]);
}

static hd_status write_inputs(trainer *self, const corpus *data, size_t step)
{
    const recipe *plan = &self->network->sizes;
    hd_access access;
    TRY(tensor_acquire(self->runtime, self->tensors[TOKENS], HD_WRITE, &access));
    int32_t *tokens = access.operand.data;
    corpus_draw(data, plan, step, self->part, tokens, tokens + self->tensors[TOKENS].shape[1]);
    TRY(hd_release(self->runtime, &access));
    const float controls[CONTROL_COUNT] = {(float)recipe_rate(plan, step), (float)step, 1};
    return tensor_write(self->runtime, self->tensors[CONTROLS], controls);
}

hd_status trainer_step(trainer *self, const corpus *data, size_t step, float *loss)
{
    TRY(write_inputs(self, data, step));
    hd_replay_desc again = {self->step, self->buffers, .buffer_count = self->held_count};
    TRY(self->step ? hd_replay(self->runtime, &again, NULL) : submit_step(self, NULL));
    /* A second step in flight would need activations of its own. */
    TRY(hd_wait_all(self->runtime, HD_FOREVER));
    TRY(tensor_read(self->runtime, self->tensors[LOSS], loss));
    *loss *= (float)sequences_averaged(self) / (float)self->network->sizes.batch;
    return HD_OK;
}

static hd_status scale(const hd_via *via, hd_tensor y, double factor, hd_tensor x)
{
    return hd_map(via, &(hd_map_desc){HD_AFFINE, x, .y = y, .alpha = (float)factor});
}

static hd_status join(const hd_via *via, hd_tensor y, hd_tensor x, hd_function function,
                      hd_tensor other)
{
    return hd_map(via, &(hd_map_desc){function, x, other, .y = y});
}

hd_status trainer_outer_step(trainer *self)
{
    const recipe *plan = &self->network->sizes;
    hd_via via = via_of(self, NULL);
    hd_tensor local = self->tensors[WEIGHTS];
    hd_tensor outer = self->tensors[OUTER_WEIGHTS];
    hd_tensor momentum = self->tensors[OUTER_MOMENTUM];
    hd_tensor change = self->tensors[GRADIENTS];
    TRY(join(&via, change, outer, HD_SUBTRACT, local));
    TRY(combine_gradients(self, NULL, HD_MEAN, 0, self->network->length));
    TRY(scale(&via, momentum, plan->outer_momentum, momentum));
    TRY(join(&via, momentum, momentum, HD_ADD, change));
    /* Nesterov's step looks ahead. The local weights are spent, and hold it. */
    TRY(scale(&via, local, plan->outer_momentum, momentum));
    TRY(join(&via, local, local, HD_ADD, change));
    TRY(scale(&via, local, plan->outer_rate, local));
    TRY(join(&via, outer, outer, HD_SUBTRACT, local));
    return hd_convert(&via, &(hd_rows_desc){outer, local});
}
