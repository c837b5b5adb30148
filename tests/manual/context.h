/* The names that the manual's fragments take for granted. A fragment may hide any of them. */
#include <heddle/event.h>
#include <heddle/gguf.h>
#include <heddle/graph.h>
#include <heddle/ops.h>
#include <heddle/ranks.h>
#include <heddle/scope.h>

extern hd_runtime *rt;
extern hd_ops *ops;
extern hd_status status;
extern hd_kernel *backward, *gemm, *kernel, *leaf, *step, *update;
extern hd_buffer *a, *b, *c, *buffer, *g, *g2, *gradients, *w, *w2, *weights;
extern hd_region a_ij, a_ik, a_jk;
extern hd_access access;
extern hd_graph *graph;
extern hd_graph_cache *cache;
extern hd_recorder record_update;
extern int k, n, shape;
extern size_t size;
extern void *header;
extern const char text[], tuned[];

hd_status blur_on_host(const hd_call *call);
uint32_t count_groups(const hd_call *call);
void show(const void *data);

/* CANN's header is not at hand. */
typedef int aclError;
aclError aclrtMemsetAsync(void *memory, size_t room, int32_t value, size_t count, void *stream);
