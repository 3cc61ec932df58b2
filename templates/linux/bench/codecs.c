// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/* The tree's compressors behind one interface. Kbuild compiles this, against the tree's headers. */
#include <linux/kernel.h>
#include <linux/lzo.h>
#include <linux/string.h>
#include <linux/zlib.h>

#include "codecs.h"

/*
 * The recipe's library.c defines these, for the codecs from CODEC_LIBRARY on. A job's workspace
 * is asked for before the first unit of each run.
 */
static long library_max_level(const struct job *job);
static long library_compress_workspace(const struct job *job);
static long library_expand_workspace(const struct job *job);
static long library_compress(const struct job *job, const void *in, long size, void *out, long room);
static long library_expand(const struct job *job, const void *in, long size, void *out, long room);

#include "library.c"

long freeze_max_level(const struct job *job)
{
	return library_max_level(job);
}

long freeze_compress_workspace(const struct job *job)
{
	if (job->codec >= CODEC_LIBRARY)
		return library_compress_workspace(job);
	if (job->codec == CODEC_ZLIB)
		return zlib_deflate_workspacesize(MAX_WBITS, MAX_MEM_LEVEL);
	return LZO1X_MEM_COMPRESS;
}

long freeze_expand_workspace(const struct job *job)
{
	if (job->codec >= CODEC_LIBRARY)
		return library_expand_workspace(job);
	return job->codec == CODEC_ZLIB ? zlib_inflate_workspacesize() : 0;
}

static long run_zlib(const struct job *job, bool compress, const void *in, long size, void *out,
		     long room)
{
	z_stream stream = {
		.next_in = in,
		.avail_in = size,
		.next_out = out,
		.avail_out = room,
		.workspace = job->workspace,
	};

	if (compress ? zlib_deflateInit(&stream, job->level) : zlib_inflateInit(&stream))
		return -1;
	if ((compress ? zlib_deflate : zlib_inflate)(&stream, Z_FINISH) != Z_STREAM_END)
		return -1;
	return stream.total_out;
}

/* LZO cannot stream: like btrfs, take each piece alone and put its size before it. */
static long compress_lzo(const struct job *job, const u8 *in, long size, u8 *out)
{
	long piece = job->piece ?: size, header = job->piece ? sizeof(u32) : 0, done, used = 0;
	size_t made;
	u32 stored;

	for (done = 0; done < size; done += piece) {
		if ((job->codec == CODEC_LZO ? lzo1x_1_compress : lzorle1x_1_compress)(
			    in + done, min(piece, size - done), out + used + header, &made,
			    job->workspace))
			return -1;
		stored = made;
		memcpy(out + used, &stored, header);
		used += header + made;
	}
	return used;
}

static long expand_lzo(const struct job *job, const u8 *in, long size, u8 *out, long room)
{
	long header = job->piece ? sizeof(u32) : 0, done, used = 0;
	u32 stored = size;
	size_t made;

	for (done = 0; done < size; done += header + stored) {
		memcpy(&stored, in + done, header);
		made = room - used;
		if (lzo1x_decompress_safe(in + done + header, stored, out + used, &made))
			return -1;
		used += made;
	}
	return used;
}

long freeze_compress(const struct job *job, const void *in, long size, void *out, long room)
{
	if (job->codec >= CODEC_LIBRARY)
		return library_compress(job, in, size, out, room);
	if (job->codec == CODEC_ZLIB)
		return run_zlib(job, true, in, size, out, room);
	return compress_lzo(job, in, size, out);
}

long freeze_expand(const struct job *job, const void *in, long size, void *out, long room)
{
	if (job->codec >= CODEC_LIBRARY)
		return library_expand(job, in, size, out, room);
	if (job->codec == CODEC_ZLIB)
		return run_zlib(job, false, in, size, out, room);
	return expand_lzo(job, in, size, out, room);
}
