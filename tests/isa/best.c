/* Prints the instruction set that this processor gets. */
#include "cpu/sets.h"

#include <stdio.h>

int main(void)
{
    return puts(instruction_set_best()->name) < 0;
}
