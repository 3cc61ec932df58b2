/* SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * The kernel's API for LZ4 blocks. A block records neither of its sizes, so
 * the caller must. Nothing here allocates or sleeps: a compressor works in
 * memory that its caller brings, aligned as for a pointer.
 */

#ifndef __LZ4_H__
#define __LZ4_H__

#include <linux/string.h>
#include <linux/types.h>

/* The fast compressor's hash table takes two to the power of this, in bytes. */
#define LZ4_MEMORY_USAGE 14

#define LZ4_MAX_INPUT_SIZE 0x7E000000
#define LZ4_ACCELERATION_DEFAULT 1

/* How far back a match can reach. */
#ifndef LZ4_DISTANCE_MAX
#define LZ4_DISTANCE_MAX 65535
#endif

/* Each level tries twice as many matches as the last. 1 and 2 work too. */
#define LZ4HC_MIN_CLEVEL 3
#define LZ4HC_DEFAULT_CLEVEL 9
#define LZ4HC_MAX_CLEVEL 16

/* Room in which @size bytes always fit, compressed. 0 if they are too many. */
#define LZ4_COMPRESSBOUND(size)                       \
	((unsigned int)(size) <= LZ4_MAX_INPUT_SIZE ? \
		 16 + (size) + (size) / 255 :         \
		 0)

/*
 * A block of @size bytes can be decoded in place, if it lies at the end of a
 * buffer that is this much longer than the output.
 */
#define LZ4_DECOMPRESS_INPLACE_MARGIN(size) (32 + ((size) >> 8))

/* The sizes of the compressors' hash tables and chains. */
#define LZ4_HASHLOG (LZ4_MEMORY_USAGE - 2)
#define LZ4_HASHTABLESIZE (4 << LZ4_HASHLOG)
#define LZ4_HASH_SIZE_U32 (LZ4_HASHTABLESIZE / 4)
#define LZ4HC_HASH_LOG 15
#define LZ4HC_HASHTABLESIZE 0x8000
#define LZ4HC_HASH_MASK 0x7fff
#define LZ4HC_DICTIONARY_LOGSIZE 16
#define LZ4HC_MAXD 0x10000
#define LZ4HC_MAXD_MASK 0xffff

/*
 * The sizes of the states, which lib/lz4 asserts to be enough. Modules have
 * them built in, so they must not grow.
 */
#define LZ4_STREAMSIZE_U64 ((1 << LZ4_MEMORY_USAGE) / 8 + 4)
#define LZ4_STREAMSIZE (sizeof(u64) * LZ4_STREAMSIZE_U64)
#define LZ4_STREAMHCSIZE 262192
#define LZ4_STREAMHCSIZE_SIZET (LZ4_STREAMHCSIZE / sizeof(size_t))
#define LZ4_STREAMDECODESIZE_U64 4
#define LZ4_STREAMDECODESIZE (sizeof(u64) * LZ4_STREAMDECODESIZE_U64)

/* The sizes of @wrkmem. It need not be cleared. */
#define LZ4_MEM_COMPRESS LZ4_STREAMSIZE
#define LZ4HC_MEM_COMPRESS LZ4_STREAMHCSIZE

/* States that last from one block to the next. They may be copied. */
typedef struct {
	u64 table[LZ4_STREAMSIZE_U64];
} LZ4_stream_t;

typedef struct {
	size_t table[LZ4_STREAMHCSIZE_SIZET];
} LZ4_streamHC_t;

typedef struct {
	u64 table[LZ4_STREAMDECODESIZE_U64];
} LZ4_streamDecode_t;

static inline int LZ4_compressBound(size_t isize)
{
	return LZ4_COMPRESSBOUND(isize);
}

/*
 * The fast compressor, CONFIG_LZ4_COMPRESS. Each LZ4_compress_*() returns the
 * size of the block, or 0 if it does not fit.
 */

int LZ4_compress_default(const char *source, char *dest, int inputSize,
			 int maxOutputSize, void *wrkmem);

/* An @acceleration above 1 gives up ratio for speed. */
int LZ4_compress_fast(const char *source, char *dest, int inputSize,
		      int maxOutputSize, int acceleration, void *wrkmem);

/* Takes as much input as fits, and lowers *@sourceSizePtr to that. */
int LZ4_compress_destSize(const char *source, char *dest, int *sourceSizePtr,
			  int targetDestSize, void *wrkmem);

/* Starts a stream with no history, as clearing it does. Not exported. */
void LZ4_resetStream(LZ4_stream_t *LZ4_stream);

/*
 * Starts a stream whose history is the last 64 KiB of @dictionary, which must
 * stay in place. Returns how many bytes it took.
 */
int LZ4_loadDict(LZ4_stream_t *streamPtr, const char *dictionary, int dictSize);

/* The next block of a stream. The input before it must still be in place. */
int LZ4_compress_fast_continue(LZ4_stream_t *streamPtr, const char *src,
			       char *dst, int srcSize, int maxDstSize,
			       int acceleration);

/* Moves the history to @safeBuffer, and returns its size. */
int LZ4_saveDict(LZ4_stream_t *streamPtr, char *safeBuffer, int dictSize);

/*
 * The high-compression coder, CONFIG_LZ4HC_COMPRESS, has the same calls and
 * results. A level below 1 means the default. Reset a stream before all else.
 */

int LZ4_compress_HC(const char *src, char *dst, int srcSize, int dstCapacity,
		    int compressionLevel, void *wrkmem);
void LZ4_resetStreamHC(LZ4_streamHC_t *streamHCPtr, int compressionLevel);
int LZ4_loadDictHC(LZ4_streamHC_t *streamHCPtr, const char *dictionary,
		   int dictSize);
int LZ4_compress_HC_continue(LZ4_streamHC_t *streamHCPtr, const char *src,
			     char *dst, int srcSize, int maxDstSize);
int LZ4_saveDictHC(LZ4_streamHC_t *streamHCPtr, char *safeBuffer,
		   int maxDictSize);

/*
 * The decoder, CONFIG_LZ4_DECOMPRESS. Each LZ4_decompress_safe*() stays inside
 * both buffers whatever the input. It returns the size of the output, or less
 * than 0 if the block is malformed or does not fit.
 */

int LZ4_decompress_safe(const char *source, char *dest, int compressedSize,
			int maxDecompressedSize);

/* Stops at the smaller of the two output sizes, or where the input ends. */
int LZ4_decompress_safe_partial(const char *source, char *dest,
				int compressedSize, int targetOutputSize,
				int maxDecompressedSize);

int LZ4_decompress_safe_usingDict(const char *source, char *dest,
				  int compressedSize, int maxDecompressedSize,
				  const char *dictStart, int dictSize);

/* Starts a stream, with no history if @dictSize is 0. Returns 1. */
int LZ4_setStreamDecode(LZ4_streamDecode_t *LZ4_streamDecode,
			const char *dictionary, int dictSize);

/* The next block of a stream. The last 64 KiB of output must be in place. */
int LZ4_decompress_safe_continue(LZ4_streamDecode_t *LZ4_streamDecode,
				 const char *source, char *dest,
				 int compressedSize, int maxDecompressedSize);

/*
 * For trusted input only: these do not know where it ends. They write exactly
 * @originalSize bytes, and return the size of the block or less than 0.
 * Despite their names, they are slower than the functions above.
 */

int LZ4_decompress_fast(const char *source, char *dest, int originalSize);
int LZ4_decompress_fast_usingDict(const char *source, char *dest,
				  int originalSize, const char *dictStart,
				  int dictSize);
int LZ4_decompress_fast_continue(LZ4_streamDecode_t *LZ4_streamDecode,
				 const char *source, char *dest,
				 int originalSize);

#endif
