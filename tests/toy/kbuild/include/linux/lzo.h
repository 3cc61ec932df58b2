/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/* Enough for `freeze bench` to have a baseline. It only copies. */
#include <linux/string.h>

#define LZO1X_MEM_COMPRESS 0
#define min(a, b) ((a) < (b) ? (a) : (b))

static inline int lzo1x_1_compress(const u8 *in, size_t size, u8 *out, size_t *made, void *work)
{
	memcpy(out, in, size);
	*made = size;
	return 0;
}

#define lzorle1x_1_compress lzo1x_1_compress
#define lzo1x_decompress_safe(in, size, out, made) lzo1x_1_compress(in, size, out, made, NULL)
