#ifndef HEDDLE_KERNELS_AUTODIFF_AXES_H
#define HEDDLE_KERNELS_AUTODIFF_AXES_H

#include "tape.h"

/* Gives `result` the rank and shape that both broadcast to, apart from their last `spared` axes,
 * whose extents are left to the caller. */
hd_status broadcast_shape(const site *at, const hd_tensor *a, const hd_tensor *b, uint32_t spared,
                          hd_tensor *result);
/* x itself, or a variable that repeats it to the shape of `like`. NULL for NULL. */
hd_variable *as_broadcast(const site *at, hd_variable *x, const hd_tensor *like);

#endif
