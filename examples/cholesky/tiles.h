/* The arithmetic on tiles. An operand's rows are the tile's columns. */
#ifndef CHOLESKY_TILES_H
#define CHOLESKY_TILES_H

#include <heddle/heddle.h>

/* Call first: the runtime's workers are to be the only threads that compute. */
void tiles_stop_blas_threads(void);
/* Whether the process may map the workspace that BLAS needs on that many workers. */
bool tiles_have_workspace(size_t workers);

/* A = L with L L' = A. Its argument is a size_t: how many rows of the matrix lie above the tile.
 * It fails only if the matrix is not positive definite. */
hd_status tile_potrf(const hd_call *call);
/* Of L and B: B = B / L' */
hd_status tile_trsm(const hd_call *call);
/* Of A and C: C -= A A' */
hd_status tile_syrk(const hd_call *call);
/* Of A, B and C: C -= A B' */
hd_status tile_gemm(const hd_call *call);

#endif
