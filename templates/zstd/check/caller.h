/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Using <linux/zstd.h> as kernel callers do. Each workspace has exactly the size
 * that the API states, and each buffer exactly the size of its content.
 */
#ifndef CHECK_CALLER_H
#define CHECK_CALLER_H

#include <linux/kernel.h>
#include <linux/zstd.h>

#include "host.h"

#define PIECE 4096
#define NO_DICTIONARY ((struct bytes){ NULL, 0 })

/* The result of an API call that must succeed, or that must give a pointer. */
#define MUST(function, ...) succeeded(#function, function(__VA_ARGS__))
#define MADE(function, ...) present(#function, function(__VA_ARGS__))

size_t succeeded(const char *function, size_t result);
void *present(const char *function, void *pointer);

extern const zstd_custom_mem allocator;
extern int allocations;

struct bytes copy_of(const void *start, size_t size);

struct bytes compress(struct bytes plain, zstd_parameters parameters);
struct bytes compress_with(struct bytes plain, int level,
			   struct bytes dictionary);
struct bytes compress_stream(struct bytes plain, zstd_parameters parameters,
			     size_t pledge);
/* One whole frame through a stream that is ready. Gives a size or an error. */
size_t feed(zstd_cstream *stream, struct bytes plain, struct bytes room);

/* These give a size or an error. */
size_t decompress(struct bytes frame, struct bytes room,
		  struct bytes dictionary);
size_t decompress_stream(struct bytes frame, struct bytes room, size_t window);

/* What decompress_stream() gives if the frame stops short. */
#define UNFINISHED ((size_t)-ZSTD_error_srcSize_wrong)

/* These end the run unless the frame holds exactly `plain`. */
void expect_bytes(const char *function, size_t result, const u8 *got,
		  struct bytes plain);
void expect_frame(struct bytes frame, struct bytes plain,
		  struct bytes dictionary);
void expect_stream(struct bytes frame, struct bytes plain);

#endif
