/* SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause */
/* <linux/lz4.h> as callers use it, in buffers of exactly the promised size. */
#ifndef CHECK_CALLER_H
#define CHECK_CALLER_H

#include <linux/lz4.h>

#include "host.h"

/* The legacy format has a magic number, and then a size before each block. */
#define LEGACY_HEADER 8

struct bytes copy_of(const void *from, size_t size);

/* A level above 0 is the HC coder's. Any other is minus the acceleration. */
const char *compressor_of(int level);
int compress_into(struct bytes plain, struct bytes room, int level);
struct bytes compress(struct bytes plain, int level);

/* `function` said that it wrote `size` bytes at `got`. */
void expect_bytes(const char *function, int size, const void *got,
		  struct bytes wanted);

/* Every decoder that needs no history must give `plain`. */
void expect_block(struct bytes block, struct bytes plain);
void expect_in_place(struct bytes block, struct bytes plain);

/* The decoders that are told where their input ends. */
enum decoder {
	WHOLE,
	PARTIAL,
	DICTIONARY_APART,
	DICTIONARY_BEFORE,
	STREAM_APART,
	STREAM_BEFORE,
	DECODERS
};

extern const char *const decoder_names[DECODERS];

/* What the decoder returns, having checked that it is no more than fits. */
int decode(enum decoder decoder, struct bytes block, struct bytes room,
	   struct bytes history);

#endif
