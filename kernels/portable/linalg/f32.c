#define TYPE_FILE "portable/linalg/f32.hdk"
#define NAMED(name) portable_##name##_f32
#define WITH_TRIANGLES
#include "instance.h"
