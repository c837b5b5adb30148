#define TYPE_FILE "portable/linalg/i8.hdk"
#define NAMED(name) portable_##name##_i8
#include "instance.h"
