/* Under a launcher: allreduce HOW BYTES, where HOW is heddle, mpi-in-place or mpi-apart. Each sum
 * of f32 is timed from a barrier until this rank has the result, and counts with its slowest rank.
 */
#include "must.h"

#include <heddle/ranks.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define WARM_UPS 5
#define TIMED 41

typedef struct contest {
    hd_runtime *runtime; /* NULL for plain MPI */
    hd_buffer *buffer;
    float *data, *result;
    size_t count;
    int rank, rank_count;
} contest;

static void fill(const contest *self, int round)
{
    hd_access access;
    if (self->runtime)
        must(hd_acquire(self->runtime, hd_write(self->buffer), NULL, &access));
    for (size_t i = 0; i < self->count; i++)
        self->data[i] = (float)((int)(i % 1024) + round + self->rank);
    if (self->runtime)
        must(hd_release(self->runtime, &access));
}

static void check(const contest *self, int round)
{
    int ranks = self->rank_count;
    for (size_t i = 0; i < self->count; i++) {
        int wanted = ((int)(i % 1024) + round) * ranks + ranks * (ranks - 1) / 2;
        if (self->result[i] != (float)wanted)
            die("element %zu of the sum is %g, not %d", i, (double)self->result[i], wanted);
    }
}

static double time_sum(const contest *self, int round)
{
    hd_access access;
    fill(self, round);
    MPI_Barrier(MPI_COMM_WORLD);
    double begin = wall_seconds();
    if (self->runtime) {
        must(hd_exchange(self->runtime,
                         &(hd_exchange_desc){HD_ALLREDUCE, hd_whole(self->buffer), .type = HD_F32,
                                             .function = HD_SUM},
                         NULL));
        must(hd_acquire(self->runtime, hd_read(self->buffer), NULL, &access));
    } else {
        MPI_Allreduce(self->data == self->result ? MPI_IN_PLACE : self->data, self->result,
                      (int)self->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
    double seconds = wall_seconds() - begin;
    check(self, round);
    if (self->runtime)
        must(hd_release(self->runtime, &access));
    return seconds;
}

int main(int count, char **words)
{
    if (count != 3)
        die("usage: allreduce heddle|mpi-in-place|mpi-apart BYTES");
    size_t bytes = parse_count(words[2], "the number of bytes");
    contest self = {.data = allocate(bytes), .count = bytes / sizeof(float)};
    self.result = strcmp(words[1], "mpi-apart") == 0 ? allocate(bytes) : self.data;
    if (strcmp(words[1], "heddle") == 0) {
        must(hd_open(NULL, &self.runtime));
        must(hd_buffer_wrap(self.runtime, self.data, bytes, &self.buffer));
    } else {
        MPI_Init(NULL, NULL);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &self.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &self.rank_count);

    double seconds[WARM_UPS + TIMED];
    for (int round = 0; round < WARM_UPS + TIMED; round++)
        seconds[round] = time_sum(&self, round);
    MPI_Allreduce(MPI_IN_PLACE, seconds, WARM_UPS + TIMED, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (self.rank == 0)
        printf("{\"us\": %.1f}\n", median(seconds + WARM_UPS, TIMED) * 1e6);
    if (self.runtime)
        must(hd_close(self.runtime));
    else
        MPI_Finalize();
    return 0;
}
