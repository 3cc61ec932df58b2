// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* LZ4 as its callers use it. codecs.c includes this, and says what it must define. */
#include <linux/lz4.h>

/* A workload's `variant`: how its caller decodes. */
enum { WHOLE, PARTIAL, IN_PLACE, PRE_BOOT };

static bool is_hc(const struct job *job)
{
	return job->codec == CODEC_LIBRARY + 1;
}

static long library_max_level(const struct job *job)
{
	return LZ4HC_MAX_CLEVEL;
}

static long library_compress_workspace(const struct job *job)
{
	return is_hc(job) ? LZ4HC_MEM_COMPRESS : LZ4_MEM_COMPRESS;
}

/* In place, the workspace stands for erofs's pages. Old headers state no margin. */
static long library_expand_workspace(const struct job *job)
{
	return job->variant == IN_PLACE ? job->unit + 64 + job->unit / 128 : 0;
}

static long library_compress(const struct job *job, const void *in, long size, void *out, long room)
{
	if (is_hc(job))
		return LZ4_compress_HC(in, out, size, room, job->level, job->workspace) ?: -1;
	return LZ4_compress_fast(in, out, size, room, job->level, job->workspace) ?: -1;
}

/* Both copies are timed, on both sides. */
static long expand_in_place(const struct job *job, const void *in, long size, void *out, long room)
{
	char *block = job->workspace + job->workspace_size - size;
	int made;

	memcpy(block, in, size);
	made = LZ4_decompress_safe(block, job->workspace, size, room);
	memcpy(out, job->workspace, room);
	return made;
}

static long library_expand(const struct job *job, const void *in, long size, void *out, long room)
{
	switch (job->variant) {
	case PARTIAL:
		return LZ4_decompress_safe_partial(in, out, size, room, room);
	case IN_PLACE:
		return expand_in_place(job, in, size, out, room);
	case PRE_BOOT:
		return LZ4_decompress_fast(in, out, room) == size ? room : -1;
	default:
		return LZ4_decompress_safe(in, out, size, room);
	}
}
