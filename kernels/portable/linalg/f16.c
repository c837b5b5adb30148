#define TYPE_FILE "portable/linalg/f16.hdk"
#define NAMED(name) portable_##name##_f16
#include "instance.h"
