#include "own.h"

#include "portable/family.h"

#include "portable/rows/functions.hdk"

#include "portable/own/own.hdk"

TEXT(portable_own_text, PART("rows/functions") PART("own/own"));

_Static_assert((int)JOIN == (int)COMPLEX_JOIN && (int)CONJUGATE == (int)COMPLEX_CONJUGATE,
               "the functions are not the header's");
_Static_assert(sizeof(complex_args) == sizeof(complex_map_args), "nor are the arguments");

static uint32_t own_groups(const hd_call *call)
{
    return item_groups(call, result_of(call), HD_F32, THREADS);
}

const own_entry own_entries[OWN_KERNELS] = {
    [OWN_FILL] = {"hd.ad.fill", {portable_own_text, "fill", fill, own_groups}},
    [OWN_COMPLEX_MAP] = {"hd.ad.complex",
                         {portable_own_text, "complex_map", complex_map, own_groups}},
};
