/* Steps through the outer objects and arrays of a JSON text, and has jansson parse one value of
 * theirs at a time. Memory then follows the largest such value, not the text. */
#ifndef HEDDLE_CLI_LAB_READ_JSON_STREAM_H
#define HEDDLE_CLI_LAB_READ_JSON_STREAM_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define JSON_STREAM_MOST_BYTES (64U << 20) /* of one value */

typedef struct json_stream json_stream;

/* jansson's allocator is the stream's until it is freed: nothing else may use jansson meanwhile. */
json_stream *json_stream_new(FILE *file);
void json_stream_free(json_stream *self);

/* The first fault in the text, with its line and column, or NULL. Every step fails after one. */
const char *json_stream_fault(const json_stream *self);

/* The next character that is not white space, or EOF. */
int json_stream_peek(json_stream *self);
uint64_t json_stream_line(const json_stream *self);

/* Each steps to the next value of an object or an array, given how many came before it; with 0 it
 * enters. NULL or false after the last one. */
const char *json_stream_member(json_stream *self, size_t index);
bool json_stream_element(json_stream *self, size_t index);

/* A whole value, in which every number is a real; or NULL. It lasts until the next step, as a
 * member's name does. */
json_t *json_stream_value(json_stream *self);

/* Makes a fault of any text that is left. */
void json_stream_finish(json_stream *self);

#endif
