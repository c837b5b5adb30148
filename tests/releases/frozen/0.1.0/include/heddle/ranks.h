/* Several processes, called ranks, and the tasks that move data between them. Conventions are as in
 * heddle.h.
 *
 * The configuration's `transport` joins the ranks. Without one, a program is rank 0 of 1, and all
 * of this still works. With one, hd_open and hd_close wait for every rank to call them, and ranks
 * with several runtimes open and close them in the same order. */
#ifndef HEDDLE_RANKS_H
#define HEDDLE_RANKS_H

#include <heddle-plugin/tensor-operators.h>
#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ranks count from 0. Neither changes while the runtime is open, and both are 0 for NULL. */
HD_EXPORT uint32_t hd_rank(const hd_runtime *runtime);
HD_EXPORT uint32_t hd_rank_count(const hd_runtime *runtime);

/* Some of the ranks, for collectives among them alone. It lasts as long as the runtime. */
typedef struct hd_group hd_group;

/* Every member must make it, with the ranks in the same order; other ranks may. Groups of the same
 * ranks are told apart by the order in which they are made. It does not wait for anyone. */
HD_EXPORT HD_MUST_CHECK hd_status hd_group_create(hd_runtime *runtime, const uint32_t *ranks,
                                                  size_t count, hd_group **group);

/* Exchanges are tasks: the data orders them, and they hold no worker while they wait.
 *
 * They are matched by the order of submission, whatever order they run in: the nth send to a rank
 * with that rank's nth receive from here of the same tag, and a group's nth collective on all its
 * members. A recorded one counts when its replay is submitted. A kernel may submit neither.
 *
 * One that fails, is skipped or is cancelled before it starts still takes part, and fails its
 * partners with the same cause; one that is elided elides them. Partners that disagree in size,
 * kind, type, function or root all fail. So an exchange succeeds only once all its partners are
 * due, except a send to this rank, which is copied. */
typedef enum hd_exchange_kind {
    HD_SEND = 1,      /* reads `data` */
    HD_RECEIVE = 2,   /* writes `data`; only the number of bytes must be the sender's */
    HD_ALLREDUCE = 3, /* every member gets the same bytes, in `result` if given or else in `data` */
    HD_BROADCAST = 4, /* `peer` reads its `data`, and the others write theirs */
    HD_ALLGATHER = 5, /* `result` gets each member's `data`, in the group's order */
    HD_BARRIER = 6    /* ends once it is due on every member; uses `data`, if given, as readwrite */
} hd_exchange_kind;

typedef struct hd_exchange_desc {
    uint64_t kind; /* an hd_exchange_kind */
    hd_region data;
    hd_region result;
    uint32_t peer;     /* a rank of the whole job */
    uint32_t tag;      /* of a send or a receive */
    uint32_t type;     /* to reduce: an hd_type that is not quantised */
    uint32_t function; /* HD_SUM, HD_MEAN, HD_MIN or HD_MAX */
    hd_group *group;   /* NULL for all ranks */
    /* As in hd_task_desc. */
    const hd_task *after;
    size_t after_count;
    hd_scope *scope;
    hd_graph *record;
} hd_exchange_desc;

/*     hd_exchange(runtime, &(hd_exchange_desc){HD_ALLREDUCE, hd_whole(gradients),
 *                                              .type = HD_F32, .function = HD_MEAN}, NULL);
 *
 * `task` may be NULL. The status says only whether this rank accepts it. One that is refused does
 * not count, so its partners match the next one. */
HD_EXPORT HD_MUST_CHECK hd_status hd_exchange_sized(hd_runtime *runtime, size_t desc_size,
                                                    const char *file, int line,
                                                    const hd_exchange_desc *desc, hd_task *task);
#define hd_exchange(runtime, ...) \
    hd_exchange_sized(runtime, sizeof(hd_exchange_desc), __FILE__, __LINE__, __VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
