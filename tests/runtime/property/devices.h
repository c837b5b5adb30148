/* Gives a program queued devices beside its processors, and sends some of its steps there. */
#ifndef HEDDLE_TESTS_PROPERTY_DEVICES_H
#define HEDDLE_TESTS_PROPERTY_DEVICES_H

#include "program.h"

void program_add_devices(program *self);

#endif
