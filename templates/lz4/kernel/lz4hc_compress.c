// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/*
 * Copyright (c) The freeze contributors.
 *
 * The high-compression coder of <linux/lz4.h>, on upstream's code.
 */

#include "lz4_deps.h"

#include "lz4.c"
#include "lz4hc.h"

/*
 * From level 10, LZ4HC_compress_optimal() allocates a table of 64 KiB. That is
 * too much for the stack, and callers may be atomic, so the table lies in the
 * caller's memory, after the state.
 */
struct lz4hc_workspace {
	LZ4_streamHC_impl_t state;
	u8 table[LZ4HC_MEM_COMPRESS - sizeof(LZ4_streamHC_impl_t)];
};

static void *parser_table(LZ4HC_CCtx_internal *state, size_t size)
{
	struct lz4hc_workspace *workspace = (struct lz4hc_workspace *)state;

	return state && size <= sizeof(workspace->table) ? workspace->table :
							   NULL;
}

/*
 * In the parser, ctx is its parameter. Upstream's other functions that
 * allocate are not used: they see this ctx, and would get NULL.
 */
static LZ4HC_CCtx_internal *const ctx;
#define LZ4_malloc(size) parser_table(ctx, size)

#include "lz4hc.c"

LZ4_ASSERT_HOLDS(LZ4HC_MEM_COMPRESS, LZ4_streamHC_t, struct lz4hc_workspace);
static_assert(sizeof(LZ4_streamHC_impl_t) +
		      sizeof(LZ4HC_optimal_t) *
			      (LZ4_OPT_NUM + TRAILING_LITERALS) <=
	      LZ4HC_MEM_COMPRESS);

static LZ4_streamHC_impl_t *state_of(LZ4_streamHC_t *stream)
{
	return (LZ4_streamHC_impl_t *)stream;
}

int LZ4_compress_HC(const char *src, char *dst, int srcSize, int dstCapacity,
		    int compressionLevel, void *wrkmem)
{
	return LZ4_compress_HC_extStateHC(wrkmem, src, dst, srcSize,
					  dstCapacity, compressionLevel);
}
EXPORT_SYMBOL(LZ4_compress_HC);

void LZ4_resetStreamHC(LZ4_streamHC_t *streamHCPtr, int compressionLevel)
{
	LZ4_resetStreamHC_impl(state_of(streamHCPtr), compressionLevel);
}
EXPORT_SYMBOL(LZ4_resetStreamHC);

int LZ4_loadDictHC(LZ4_streamHC_t *streamHCPtr, const char *dictionary,
		   int dictSize)
{
	return LZ4_loadDictHC_impl(state_of(streamHCPtr), dictionary, dictSize);
}
EXPORT_SYMBOL(LZ4_loadDictHC);

int LZ4_compress_HC_continue(LZ4_streamHC_t *streamHCPtr, const char *src,
			     char *dst, int srcSize, int maxDstSize)
{
	return LZ4_compress_HC_continue_impl(state_of(streamHCPtr), src, dst,
					     srcSize, maxDstSize);
}
EXPORT_SYMBOL(LZ4_compress_HC_continue);

int LZ4_saveDictHC(LZ4_streamHC_t *streamHCPtr, char *safeBuffer,
		   int maxDictSize)
{
	return LZ4_saveDictHC_impl(state_of(streamHCPtr), safeBuffer,
				   maxDictSize);
}
EXPORT_SYMBOL(LZ4_saveDictHC);

MODULE_DESCRIPTION("LZ4 block compression, slower and tighter");
MODULE_LICENSE("Dual BSD/GPL");
