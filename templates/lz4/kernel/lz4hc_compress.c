// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/*
 * Copyright (c) The freeze contributors.
 *
 * The high-compression coder of <linux/lz4.h>, on upstream's code.
 *
 * Upstream picks one of three parsers by the level. Here every level uses the
 * one that follows hash chains, and doubles the matches that it may try. The
 * optimal parser would need 64 KiB more than callers allocate, and takes two to
 * four times as long. The quick one makes larger blocks.
 */

#include "lz4_deps.h"

#include "lz4.c"

/*
 * Upstream pads its state with an array of this name, to 8 bytes more than
 * callers allocate. As a pointer, it pads nothing.
 */
#define minStateSize (*minStateSize)
#include "lz4hc.h"
#undef minStateSize

#include "lz4hc.c"

LZ4_ASSERT_HOLDS(LZ4HC_MEM_COMPRESS, LZ4_streamHC_t, LZ4_streamHC_impl_t);

/* Lets the compiler see that the other two parsers are never reached. */
#define INLINE_CALLEES __attribute__((__flatten__))

static LZ4_streamHC_impl_t *state_of(LZ4_streamHC_t *stream)
{
	return (LZ4_streamHC_impl_t *)stream;
}

static LZ4HC_CCtx_internal *context_of(LZ4_streamHC_t *stream)
{
	return &state_of(stream)->internal_donotuse;
}

static int valid_level(int level)
{
	return level < 1 ? LZ4HC_DEFAULT_CLEVEL : MIN(level, LZ4HC_MAX_CLEVEL);
}

/*
 * A stream's level also tells upstream which parser's tables to fill. So its
 * functions are shown a level of the right parser. Returns the true one.
 */
static int hide_level(LZ4HC_CCtx_internal *context)
{
	const int level = context->compressionLevel;

	context->compressionLevel = LZ4HC_DEFAULT_CLEVEL;
	return level;
}

/* Compresses the block at @src, where the history in @context ends. */
static noinline int compress_block(LZ4HC_CCtx_internal *context,
				   const char *src, char *dst, int size,
				   int room, int level)
{
	const int attempts = 1 << (valid_level(level) - 1);
	const int bound = LZ4_compressBound_impl(size);

	if (!bound)
		return 0;
	context->end = (const u8 *)src + size;
	return LZ4HC_compress_hashChain(
		context, src, dst, &size, room, attempts,
		room < bound ? limitedOutput : notLimited, noDictCtx);
}

static void start_history(LZ4_streamHC_t *stream, const char *src)
{
	LZ4_initStreamHC(stream, sizeof(*stream));
	LZ4HC_init_internal(context_of(stream), (const u8 *)src);
}

int LZ4_compress_HC(const char *src, char *dst, int srcSize, int dstCapacity,
		    int compressionLevel, void *wrkmem)
{
	start_history(wrkmem, src);
	return compress_block(context_of(wrkmem), src, dst, srcSize,
			      dstCapacity, compressionLevel);
}
EXPORT_SYMBOL(LZ4_compress_HC);

/*
 * The tables are cleared on first use. zram resets a stream and then loads a
 * dictionary for every page, and would otherwise clear them twice.
 */
void LZ4_resetStreamHC(LZ4_streamHC_t *streamHCPtr, int compressionLevel)
{
	LZ4HC_CCtx_internal *const context = context_of(streamHCPtr);

	context->prefixStart = NULL;
	context->compressionLevel = valid_level(compressionLevel);
}
EXPORT_SYMBOL(LZ4_resetStreamHC);

INLINE_CALLEES
int LZ4_loadDictHC(LZ4_streamHC_t *streamHCPtr, const char *dictionary,
		   int dictSize)
{
	LZ4HC_CCtx_internal *const context = context_of(streamHCPtr);
	const int level = hide_level(context);
	const int taken = LZ4_loadDictHC_impl(state_of(streamHCPtr), dictionary,
					      dictSize);

	context->compressionLevel = level;
	return taken;
}
EXPORT_SYMBOL(LZ4_loadDictHC);

INLINE_CALLEES
int LZ4_compress_HC_continue(LZ4_streamHC_t *streamHCPtr, const char *src,
			     char *dst, int srcSize, int maxDstSize)
{
	LZ4HC_CCtx_internal *const context = context_of(streamHCPtr);
	const int level = hide_level(context);
	int size = srcSize;

	if (!context->prefixStart)
		start_history(streamHCPtr, src);
	/*
	 * Asked to fill no room, upstream joins the block to the history and
	 * returns before it would pick a parser.
	 */
	LZ4_compress_HC_continue_destSize(state_of(streamHCPtr), src, dst,
					  &size, 0);
	context->compressionLevel = level;
	return compress_block(context, src, dst, srcSize, maxDstSize, level);
}
EXPORT_SYMBOL(LZ4_compress_HC_continue);

int LZ4_saveDictHC(LZ4_streamHC_t *streamHCPtr, char *safeBuffer,
		   int maxDictSize)
{
	/* A stream that was only reset has no history, nor cleared tables. */
	if (!context_of(streamHCPtr)->prefixStart)
		return 0;
	return LZ4_saveDictHC_impl(state_of(streamHCPtr), safeBuffer,
				   maxDictSize);
}
EXPORT_SYMBOL(LZ4_saveDictHC);

MODULE_DESCRIPTION("LZ4 block compression, slower and tighter");
MODULE_LICENSE("Dual BSD/GPL");
