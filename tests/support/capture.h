/* Diverts standard error, where the runtime and its plugins warn. Assert nothing meanwhile. */
#ifndef HEDDLE_TESTS_CAPTURE_H
#define HEDDLE_TESTS_CAPTURE_H

typedef struct capture {
    char *path;
    int original;
} capture;

capture capture_begin(void);
/* Both give all that was written so far, for g_free. Any thread may call the first. */
char *capture_peek(const capture *self);
char *capture_end(capture *self);
/* Returns once the words have been written. Any thread may call it. */
void capture_await(const capture *self, const char *words);

#endif
