#define HD_PORTABLE_HEAD "portable/linalg/f64.hdk"
#define LINALG_TABLE linalg_f64
#include "instance.h"
