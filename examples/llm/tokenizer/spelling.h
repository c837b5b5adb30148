/* How files spell tokens. Each function writes at most `size` bytes, and returns how many. */
#ifndef EXAMPLES_LLM_SPELLING_H
#define EXAMPLES_LLM_SPELLING_H

#include "tokenizer.h"

#define MISSPELT SIZE_MAX

/* Byte-level BPE has a printable character for each byte. MISSPELT if the text has any other. */
size_t unspell_bytes(const char *text, size_t size, char *bytes);
/* SentencePiece writes a space as U+2581. */
size_t unspell_spaces(const char *text, size_t size, char *bytes);
/* The byte that a text such as <0x0A> stands for, or -1. */
int spelt_byte(hd_gguf_string text);

/* The start of a file's text, safe to print. The caller frees it with g_free. */
char *printable(hd_gguf_string text);

#endif
