/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/* Enough for `freeze bench` to have a baseline. It only copies. */
#include <linux/string.h>

enum { MAX_WBITS, MAX_MEM_LEVEL, Z_FINISH, Z_STREAM_END };

typedef struct {
	const void *next_in;
	void *next_out, *workspace;
	size_t avail_in, avail_out, total_out;
} z_stream;

static inline int zlib_deflate(z_stream *stream, int flush)
{
	memcpy(stream->next_out, stream->next_in, stream->avail_in);
	stream->total_out = stream->avail_in;
	return Z_STREAM_END;
}

#define zlib_inflate zlib_deflate
#define zlib_deflateInit(stream, level) 0
#define zlib_inflateInit(stream) 0
#define zlib_deflate_workspacesize(bits, level) 0
#define zlib_inflate_workspacesize() 0
