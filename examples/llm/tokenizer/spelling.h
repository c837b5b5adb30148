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

/* The start of a file's text, safe to print. It lasts until the end of the caller's block. */
#define PRINTABLE(text) printable_text(text, (char[PRINTABLE_SIZE]){0})
#define PRINTABLE_SIZE 81
const char *printable_text(hd_gguf_string text, char shown[static PRINTABLE_SIZE]);

#endif
