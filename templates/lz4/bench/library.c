// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* LZ4 as its callers use it. codecs.c includes this, and says what it must define. */
#include <linux/lz4.h>

/* A workload's `variant`: what sets its caller apart. */
enum { WHOLE, PARTIAL, IN_PLACE, PRE_BOOT, DICTIONARY };

static char dictionary[16384];
static LZ4_stream_t with_dictionary;

/* Words of C in a fixed, random order. The workspace's size is asked for before any timing. */
static void make_dictionary(void)
{
	static const char *const words[] = {
		"static ", "struct ", "const ", "unsigned ", "int ", "long ", "void ", "return ",
		"if (", "else ", "#define ", "#include <", "sizeof(", "NULL", ");\n", "\t\t",
	};
	const char *word = "";
	u32 state = 1;
	size_t at;

	if (dictionary[0])
		return;
	for (at = 0; at < sizeof(dictionary); at++) {
		if (!*word) {
			state = state * 1664525 + 1013904223;
			word = words[(state >> 16) % ARRAY_SIZE(words)];
		}
		dictionary[at] = *word++;
	}
	LZ4_loadDict(&with_dictionary, dictionary, sizeof(dictionary));
}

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
	make_dictionary();
	return is_hc(job) ? LZ4HC_MEM_COMPRESS : LZ4_MEM_COMPRESS;
}

/* In place, the workspace stands for erofs's pages. Old headers state no margin. */
static long library_expand_workspace(const struct job *job)
{
	make_dictionary();
	return job->variant == IN_PLACE ? job->unit + 64 + job->unit / 128 : 0;
}

/* zram starts a new stream for every page. */
static long compress_with_dictionary(const struct job *job, const void *in, long size, void *out,
				     long room)
{
	if (is_hc(job)) {
		LZ4_resetStreamHC(job->workspace, job->level);
		LZ4_loadDictHC(job->workspace, dictionary, sizeof(dictionary));
		return LZ4_compress_HC_continue(job->workspace, in, out, size, room);
	}
	memcpy(job->workspace, &with_dictionary, sizeof(with_dictionary));
	return LZ4_compress_fast_continue(job->workspace, in, out, size, room, job->level);
}

static long expand_with_dictionary(const void *in, long size, void *out, long room)
{
	LZ4_streamDecode_t stream;

	LZ4_setStreamDecode(&stream, dictionary, sizeof(dictionary));
	return LZ4_decompress_safe_continue(&stream, in, out, size, room);
}

static long library_compress(const struct job *job, const void *in, long size, void *out, long room)
{
	if (job->variant == DICTIONARY)
		return compress_with_dictionary(job, in, size, out, room) ?: -1;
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
	case DICTIONARY:
		return expand_with_dictionary(in, size, out, room);
	default:
		return LZ4_decompress_safe(in, out, size, room);
	}
}
