#define TYPE_FILE "portable/linalg/f64.hdk"
#define NAMED(name) portable_##name##_f64
#define WITH_TRIANGLES
#include "instance.h"
