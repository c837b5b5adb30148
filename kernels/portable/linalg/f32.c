#define HD_PORTABLE_HEAD "portable/linalg/f32.hdk"
#define LINALG_TABLE linalg_f32
#include "instance.h"
