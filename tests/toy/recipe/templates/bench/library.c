// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#include <linux/toy.h>

static long library_max_level(const struct job *job)
{
	return 1;
}

static long library_compress_workspace(const struct job *job)
{
	return 0;
}

static long library_expand_workspace(const struct job *job)
{
	return 0;
}

static long library_compress(const struct job *job, const void *in, long size, void *out, long room)
{
	return toy_compress(out, room, in, size);
}

static long library_expand(const struct job *job, const void *in, long size, void *out, long room)
{
	return toy_decompress(out, room, in, size);
}
