/* An example of a device with one operator of its own: hd.gemm, for f64 and f32. Every other task
 * falls back to its kernel's `cpu` function. It works on host memory, and has one queue. A thread
 * stands in for the hardware. */
#include <heddle-plugin/device.h>
#include <heddle-plugin/operators.h>

#include <pthread.h>
#include <stdlib.h>

/* The operator */

static void *element(const hd_operand *matrix, uint32_t type, size_t plane, size_t row,
                     size_t column)
{
    size_t start = matrix->planes > 1 ? plane * matrix->plane_pitch : 0; /* one serves for all */
    return (char *)matrix->data + start + row * matrix->pitch + column * hd_type_size(type);
}

static double load(const hd_operand *matrix, uint32_t type, bool transposed, size_t plane,
                   size_t row, size_t column)
{
    void *at = element(matrix, type, plane, transposed ? column : row, transposed ? row : column);
    return type == HD_F64 ? *(double *)at : (double)*(float *)at;
}

/* It computes the whole result, however many blocks the task has. */
static void multiply(const hd_call *call)
{
    hd_gemm_args args;
    (void)hd_operator_args(call, &args, sizeof args); /* `accepts` has checked them */
    const hd_operand *a = &call->operands[0], *b = &call->operands[1], *c = &call->operands[2];
    bool turn_a = args.flags & HD_TRANSPOSE_A, turn_b = args.flags & HD_TRANSPOSE_B;
    size_t columns = hd_row_length(args.type, c->width);
    size_t depth = turn_a ? a->rows : hd_row_length(args.type, a->width);
    double alpha = hd_scalar_value(args.type, args.alpha);
    double beta = hd_scalar_value(args.type, args.beta);

    for (size_t p = 0; p < c->planes; p++)
        for (size_t i = 0; i < c->rows; i++)
            for (size_t j = 0; j < columns; j++) {
                double sum = 0;
                for (size_t k = 0; k < depth; k++)
                    sum +=
                        load(a, args.type, turn_a, p, i, k) * load(b, args.type, turn_b, p, k, j);
                /* With a beta of zero, not even a NaN in C may count. */
                double kept = beta == 0 ? 0 : beta * load(c, args.type, false, p, i, j);
                void *at = element(c, args.type, p, i, j);
                if (args.type == HD_F64)
                    *(double *)at = alpha * sum + kept;
                else
                    *(float *)at = (float)(alpha * sum + kept);
            }
}

/* Types, flags and arguments all grow, so it takes only what it knows. */
static hd_status device_accepts(void *state, const hd_launch *launch, size_t *workspace_size)
{
    (void)state;
    *workspace_size = 0;
    if (launch->way != HD_WAY_OPERATOR)
        return HD_OK;
    hd_gemm_args args;
    bool known = hd_operator_args(launch->call, &args, sizeof args) && !args.reserved &&
                 !(args.flags & ~(HD_TRANSPOSE_A | HD_TRANSPOSE_B));
    return known && (args.type == HD_F64 || args.type == HD_F32) ? HD_OK : HD_UNAVAILABLE;
}

static hd_status run(const hd_launch *launch)
{
    hd_status status = HD_OK;
    if (launch->way == HD_WAY_OPERATOR)
        multiply(launch->call);
    else
        for (uint32_t block = 0; block < launch->call->block_count && status == HD_OK; block++)
            status = launch->run(launch, block, 0);
    return status;
}

/* The queue */

typedef struct operation {
    struct operation *next;
    const hd_launch *launch; /* it lasts until `poll` gives the outcome */
    hd_status outcome;
} operation;

typedef struct device {
    const hd_host *host;
    const hd_device_host *services;
    pthread_t hardware;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t news;
    operation *oldest, *newest; /* whose outcomes the host has yet to take */
    operation *due;             /* the first of them that has not ended */
    bool closing;
} device;

static void *be_hardware(void *state)
{
    device *self = state;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        operation *due = self->due;
        if (!due) {
            pthread_cond_wait(&self->news, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        due->outcome = run(due->launch);
        pthread_mutex_lock(&self->lock);
        self->due = due->next;
        self->services->ring(self->services, 0);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static hd_status device_launch(void *state, const hd_launch *launch)
{
    device *self = state;
    operation *added = malloc(sizeof *added);
    if (!added)
        return self->host->fail(self->host, HD_NO_MEMORY, "no memory for a launch");
    *added = (operation){.launch = launch};
    pthread_mutex_lock(&self->lock);
    *(self->oldest ? &self->newest->next : &self->oldest) = added;
    self->newest = added;
    self->due = self->due ? self->due : added;
    pthread_cond_signal(&self->news);
    pthread_mutex_unlock(&self->lock);
    return HD_OK;
}

static hd_status device_poll(void *state, uint32_t index, uint32_t queue)
{
    device *self = state;
    (void)index, (void)queue;
    pthread_mutex_lock(&self->lock);
    operation *ended = self->oldest == self->due ? NULL : self->oldest;
    self->oldest = ended ? ended->next : self->oldest;
    pthread_mutex_unlock(&self->lock);
    hd_status outcome = ended ? ended->outcome : HD_BUSY;
    free(ended);
    return outcome;
}

/* The device */

/* For scratch alone, since operands stay where they are. */
static hd_status device_allocate(void *state, uint32_t index, size_t size, void **handle)
{
    const hd_host *host = ((device *)state)->host;
    (void)index;
    *handle = aligned_alloc(64, size);
    return *handle ? HD_OK : host->fail(host, HD_NO_MEMORY, "cannot allocate %zu bytes", size);
}

static void device_release(void *state, uint32_t index, void *handle)
{
    (void)state, (void)index;
    free(handle);
}

static const hd_device_desc *device_describe(void *state, uint32_t index)
{
    static const char *const operators[] = {HD_OP_GEMM, NULL};
    static const hd_engine_desc engine = HD_ENGINE("stream");
    static const hd_device_desc desc = {.size = sizeof desc,
                                        .family = "matmul",
                                        .description = "a thread that stands in for hardware",
                                        .flags = HD_DEVICE_UNIFIED | HD_DEVICE_RUNS_CPU_FUNCTIONS,
                                        .engines = &engine,
                                        .engine_count = 1,
                                        .capabilities = HD_CAN_F64,
                                        .operators = operators,
                                        .queue_count = 1,
                                        .memory_size = UINT64_C(1) << 30,
                                        .alignment = 64};
    (void)state;
    return index == 0 ? &desc : NULL;
}

static hd_status device_open(const hd_host *host, const hd_device_host *services, void **state)
{
    device *self = *state = malloc(sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    *self = (device){host, services, .lock = PTHREAD_MUTEX_INITIALIZER,
                     .news = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&self->hardware, NULL, be_hardware, self) == 0)
        return HD_OK;
    free(self);
    return host->fail(host, HD_UNAVAILABLE, "cannot start a thread");
}

static void device_close(void *state)
{
    device *self = state;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_signal(&self->news);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->hardware, NULL);
    free(self);
}

static const hd_device_table table = {.size = sizeof table,
                                      .open = device_open,
                                      .close = device_close,
                                      .describe = device_describe,
                                      .launch = device_launch,
                                      .allocate = device_allocate,
                                      .release = device_release,
                                      .poll = device_poll,
                                      .accepts = device_accepts};

HD_PLUGIN(.kind = "device", .name = "matmul", .version = "1.0",
          .summary = "its own hd.gemm, and `cpu` functions for the rest", .table = &table);
