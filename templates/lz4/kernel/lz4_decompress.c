// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/*
 * Copyright (c) The freeze contributors.
 *
 * The decoder of <linux/lz4.h>, on upstream's code. The pre-boot stub defines
 * STATIC and includes this file, through lib/decompress_unlz4.c.
 */

#include "lz4_deps.h"

/*
 * Copies 4 bytes or more from at least 8 bytes away, and writes up to 28 bytes
 * past @end.
 *
 * Decoding in place, LZ4_DECOMPRESS_INPLACE_MARGIN() keeps the output 30 bytes
 * short of the unread input. Upstream's LZ4_wildCopy32() writes up to 31, and
 * so can overwrite the next token. This takes its place.
 */
LZ4_FORCE_INLINE void copy_by_words(u8 *to, const u8 *from, u8 *const end)
{
	__builtin_memcpy(to, from, 8);
	__builtin_memcpy(to + 8, from + 8, 8);
	do {
		to += 16;
		from += 16;
		__builtin_memcpy(to, from, 8);
		__builtin_memcpy(to + 8, from + 8, 8);
	} while (to + 16 < end);
}

/*
 * lz4.c both defines and calls LZ4_wildCopy32(). The first word in the brackets
 * tells which: `void` in the definition, and `op` in a call.
 */
#define LZ4_wildCopy32(to, from, end) COPY_NAME(COPY_AT_##to)(to, from, end)
#define COPY_AT_void upstream_wild_copy,
#define COPY_AT_op copy_by_words,
#define COPY_NAME(list) FIRST_OF(list)
#define FIRST_OF(first, rest) first

#include "lz4.c"

#if LZ4_FAST_DEC_LOOP
/* Should upstream rename its function, stop the build: its copy is unsafe. */
static_assert(sizeof(&upstream_wild_copy));
#endif

int LZ4_decompress_safe(const char *source, char *dest, int compressedSize,
			int maxDecompressedSize)
{
	return LZ4_decompress_safe_impl(source, dest, compressedSize,
					maxDecompressedSize);
}

/* What a length gains from the bytes after a token's field that is full. */
LZ4_FORCE_INLINE size_t more_length(const u8 **in)
{
	size_t sum = 0;
	u8 byte;

	do {
		byte = *(*in)++;
		sum += byte;
	} while (unlikely(byte == 255));
	return sum;
}

/* Copies a match, and may write up to 28 bytes past its end. */
LZ4_FORCE_INLINE void copy_match(u8 *out, size_t offset, size_t length)
{
	/* For each short offset, its first multiple that is 8 or more. */
	static const u8 stride[8] = { 0, 8, 8, 9, 8, 10, 12, 14 };
	const u8 *from = out - offset;
	u8 *const end = out + length;
	int i;

	if (unlikely(offset < 8)) {
		for (i = 0; i < 8; i++)
			out[i] = from[i];
		out += 8;
		from = out - stride[offset];
		LZ4_wildCopy8(out, from, end);
		return;
	}
	copy_by_words(out, from, end);
}

/*
 * The stub unpacks the kernel with this. Upstream's function of this name
 * copies matches a byte at a time, which takes several times as long.
 *
 * Copying by words reads up to 8 bytes past a run of literals. A sound block
 * has them: an offset, the last token, and at least 5 last literals.
 */
int LZ4_decompress_fast(const char *source, char *dest, int originalSize)
{
	const u8 *in = (const u8 *)source;
	u8 *const start = (u8 *)dest;
	u8 *const end = start + originalSize;
	/* Before this there is room for any sequence that its token can hold.
	 */
	u8 *const roomy = originalSize > 32 ? end - 32 : start;
	u8 *out = start;

	if (originalSize < 0)
		return -1;
	for (;;) {
		const size_t token = *in++;
		size_t literals = token >> ML_BITS;
		size_t length = token & ML_MASK;
		const u8 *from;
		size_t offset;

		if (likely(literals != RUN_MASK && out < roomy)) {
			/* Copying the first word twice is cheaper than a
			 * branch. */
			LZ4_memcpy(out, in, 8);
			LZ4_memcpy(out + (literals & 8), in + (literals & 8),
				   8);
			offset = LZ4_readLE16(in + literals);
			in += literals + 2;
			out += literals;
			from = out - offset;
			/* Most matches are short, and far enough back. */
			if (likely(length != ML_MASK && offset >= 8 &&
				   offset <= (size_t)(out - start))) {
				LZ4_memcpy(out, from, 8);
				LZ4_memcpy(out + 8, from + 8, 8);
				LZ4_memcpy(out + 16, from + 16, 2);
				out += length + MINMATCH;
				continue;
			}
		} else {
			if (literals == RUN_MASK)
				literals += more_length(&in);
			if (unlikely(literals > (size_t)(end - out) ||
				     end - out - literals < WILDCOPYLENGTH)) {
				if (literals != (size_t)(end - out))
					return -1;
				/* Decoding in place, the two may overlap. */
				LZ4_memmove(out, in, literals);
				return in + literals - (const u8 *)source;
			}
			LZ4_wildCopy8(out, in, out + literals);
			offset = LZ4_readLE16(in + literals);
			in += literals + 2;
			out += literals;
		}

		if (length == ML_MASK)
			length += more_length(&in);
		if (unlikely(!offset || offset > (size_t)(out - start) ||
			     length > (size_t)(end - out)))
			return -1;
		length += MINMATCH;
		if (likely(length + 32 <= (size_t)(end - out))) {
			copy_match(out, offset, length);
			out += length;
		} else if (length + LASTLITERALS <= (size_t)(end - out)) {
			for (from = out - offset; length; length--)
				*out++ = *from++;
		} else {
			return -1;
		}
	}
}

#ifndef STATIC

EXPORT_SYMBOL(LZ4_decompress_safe);
EXPORT_SYMBOL(LZ4_decompress_fast);

LZ4_ASSERT_HOLDS(LZ4_STREAMDECODESIZE, LZ4_streamDecode_t,
		 LZ4_streamDecode_impl_t);

static LZ4_streamDecode_impl_t *state_of(LZ4_streamDecode_t *stream)
{
	return (LZ4_streamDecode_impl_t *)stream;
}

int LZ4_decompress_safe_partial(const char *source, char *dest,
				int compressedSize, int targetOutputSize,
				int maxDecompressedSize)
{
	return LZ4_decompress_safe_partial_impl(source, dest, compressedSize,
						targetOutputSize,
						maxDecompressedSize);
}
EXPORT_SYMBOL(LZ4_decompress_safe_partial);

int LZ4_decompress_safe_usingDict(const char *source, char *dest,
				  int compressedSize, int maxDecompressedSize,
				  const char *dictStart, int dictSize)
{
	return LZ4_decompress_safe_usingDict_impl(source, dest, compressedSize,
						  maxDecompressedSize,
						  dictStart, dictSize);
}
EXPORT_SYMBOL(LZ4_decompress_safe_usingDict);

int LZ4_setStreamDecode(LZ4_streamDecode_t *LZ4_streamDecode,
			const char *dictionary, int dictSize)
{
	return LZ4_setStreamDecode_impl(state_of(LZ4_streamDecode), dictionary,
					dictSize);
}
EXPORT_SYMBOL(LZ4_setStreamDecode);

int LZ4_decompress_safe_continue(LZ4_streamDecode_t *LZ4_streamDecode,
				 const char *source, char *dest,
				 int compressedSize, int maxDecompressedSize)
{
	return LZ4_decompress_safe_continue_impl(state_of(LZ4_streamDecode),
						 source, dest, compressedSize,
						 maxDecompressedSize);
}
EXPORT_SYMBOL(LZ4_decompress_safe_continue);

int LZ4_decompress_fast_usingDict(const char *source, char *dest,
				  int originalSize, const char *dictStart,
				  int dictSize)
{
	return LZ4_decompress_fast_usingDict_impl(source, dest, originalSize,
						  dictStart, dictSize);
}
EXPORT_SYMBOL(LZ4_decompress_fast_usingDict);

int LZ4_decompress_fast_continue(LZ4_streamDecode_t *LZ4_streamDecode,
				 const char *source, char *dest,
				 int originalSize)
{
	return LZ4_decompress_fast_continue_impl(state_of(LZ4_streamDecode),
						 source, dest, originalSize);
}
EXPORT_SYMBOL(LZ4_decompress_fast_continue);

MODULE_DESCRIPTION("LZ4 block decompression");
MODULE_LICENSE("Dual BSD/GPL");

#endif
