#ifndef HEDDLE_TESTS_LAB_READ_SEAL_H
#define HEDDLE_TESTS_LAB_READ_SEAL_H

#include <stddef.h>
#include <stdint.h>

#define RECORD_START_BYTES 12
#define CHUNK_HEADER_BYTES 16

/* Makes the checksums of a changed record right again. */
void seal_record(uint8_t *bytes, size_t size);

#endif
