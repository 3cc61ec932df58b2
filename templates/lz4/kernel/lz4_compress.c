// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/*
 * Copyright (c) The freeze contributors.
 *
 * The fast compressor of <linux/lz4.h>, on upstream's code.
 */

#include "lz4_deps.h"

#include "lz4.c"

LZ4_ASSERT_HOLDS(LZ4_MEM_COMPRESS, LZ4_stream_t, LZ4_stream_impl_t);

static LZ4_stream_impl_t *state_of(LZ4_stream_t *stream)
{
	return (LZ4_stream_impl_t *)stream;
}

int LZ4_compress_fast(const char *source, char *dest, int inputSize,
		      int maxOutputSize, int acceleration, void *wrkmem)
{
	return LZ4_compress_fast_extState(wrkmem, source, dest, inputSize,
					  maxOutputSize, acceleration);
}
EXPORT_SYMBOL(LZ4_compress_fast);

int LZ4_compress_default(const char *source, char *dest, int inputSize,
			 int maxOutputSize, void *wrkmem)
{
	return LZ4_compress_fast_extState(wrkmem, source, dest, inputSize,
					  maxOutputSize,
					  LZ4_ACCELERATION_DEFAULT);
}
EXPORT_SYMBOL(LZ4_compress_default);

int LZ4_compress_destSize(const char *source, char *dest, int *sourceSizePtr,
			  int targetDestSize, void *wrkmem)
{
#if LZ4_VERSION_NUMBER > 10904
	return LZ4_compress_destSize_extState(wrkmem, source, dest,
					      sourceSizePtr, targetDestSize,
					      LZ4_ACCELERATION_DEFAULT);
#else
	return LZ4_compress_destSize_extState(wrkmem, source, dest,
					      sourceSizePtr, targetDestSize);
#endif
}
EXPORT_SYMBOL(LZ4_compress_destSize);

void LZ4_resetStream(LZ4_stream_t *LZ4_stream)
{
	LZ4_resetStream_impl(state_of(LZ4_stream));
}

int LZ4_loadDict(LZ4_stream_t *streamPtr, const char *dictionary, int dictSize)
{
	return LZ4_loadDict_impl(state_of(streamPtr), dictionary, dictSize);
}
EXPORT_SYMBOL(LZ4_loadDict);

int LZ4_compress_fast_continue(LZ4_stream_t *streamPtr, const char *src,
			       char *dst, int srcSize, int maxDstSize,
			       int acceleration)
{
	return LZ4_compress_fast_continue_impl(state_of(streamPtr), src, dst,
					       srcSize, maxDstSize,
					       acceleration);
}
EXPORT_SYMBOL(LZ4_compress_fast_continue);

int LZ4_saveDict(LZ4_stream_t *streamPtr, char *safeBuffer, int dictSize)
{
	return LZ4_saveDict_impl(state_of(streamPtr), safeBuffer, dictSize);
}
EXPORT_SYMBOL(LZ4_saveDict);

MODULE_DESCRIPTION("LZ4 block compression");
MODULE_LICENSE("Dual BSD/GPL");
