/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * Signatures and results of the former ZSTD_* API that some callers still
 * depend on, built on <linux/zstd.h>. Not for new code.
 */

#ifndef LINUX_OLD_ZSTD_H
#define LINUX_OLD_ZSTD_H

#include <linux/zstd.h>

static inline zstd_parameters
old_zstd_get_params(int level, unsigned long long src_size, size_t dict_size)
{
	zstd_parameters params = zstd_get_params(level, src_size);

	params.cParams = zstd_get_cparams(level, src_size, dict_size);
	return params;
}

static inline size_t
old_zstd_cctx_workspace_bound(zstd_compression_parameters cparams)
{
	return zstd_cctx_workspace_bound(&cparams);
}

static inline size_t
old_zstd_cstream_workspace_bound(zstd_compression_parameters cparams)
{
	return zstd_cstream_workspace_bound(&cparams);
}

static inline size_t old_zstd_compress_cctx(zstd_cctx *cctx, void *dst,
					    size_t dst_capacity,
					    const void *src, size_t src_size,
					    zstd_parameters params)
{
	return zstd_compress_cctx(cctx, dst, dst_capacity, src, src_size,
				  &params);
}

static inline zstd_cstream *
old_zstd_init_cstream(zstd_parameters params,
		      unsigned long long pledged_src_size, void *workspace,
		      size_t workspace_size)
{
	return zstd_init_cstream(&params, pledged_src_size, workspace,
				 workspace_size);
}

static inline size_t old_zstd_cstream_in_size(void)
{
	return ZSTD_BLOCKSIZE_MAX;
}

/* One block with its header, and the frame's checksum. */
static inline size_t old_zstd_cstream_out_size(void)
{
	return zstd_compress_bound(ZSTD_BLOCKSIZE_MAX) + 3 + 4;
}

/* One block with its header. */
static inline size_t old_zstd_dstream_in_size(void)
{
	return ZSTD_BLOCKSIZE_MAX + 3;
}

static inline size_t old_zstd_dstream_out_size(void)
{
	return ZSTD_BLOCKSIZE_MAX;
}

/* Returns how much input to supply first: the magic number and one byte. */
static inline size_t old_zstd_reset_dstream(zstd_dstream *dstream)
{
	size_t ret = zstd_reset_dstream(dstream);

	return zstd_is_error(ret) ? ret : 5;
}

/* The first four bytes as a number, or 0 if there are fewer. */
static inline u32 old_zstd_magic(const void *src, size_t src_size)
{
	const u8 *p = src;

	if (src_size < 4)
		return 0;
	return p[0] | p[1] << 8 | p[2] << 16 | (u32)p[3] << 24;
}

static inline bool old_zstd_is_skippable(const void *src, size_t src_size)
{
	return (old_zstd_magic(src, src_size) & ~0xfU) ==
	       ZSTD_MAGIC_SKIPPABLE_START;
}

static inline unsigned int old_zstd_is_frame(const void *src, size_t src_size)
{
	return old_zstd_magic(src, src_size) == ZSTD_MAGICNUMBER ||
	       old_zstd_is_skippable(src, src_size);
}

/* A size of 0 is unknown, and a window of 0 marks a skippable frame. */
typedef struct {
	unsigned long long frameContentSize;
	unsigned int windowSize;
	unsigned int dictID;
	unsigned int checksumFlag;
} old_zstd_frame_params;

/* Refuses a window above 128 MiB, which callers may go on to allocate. */
static inline size_t old_zstd_get_frame_params(old_zstd_frame_params *params,
					       const void *src, size_t src_size)
{
	zstd_frame_header header;
	size_t ret;

	if (src_size < 5)
		return 5;
	ret = zstd_get_frame_header(&header, src, src_size);
	if (ret)
		return ret;
	if (header.windowSize > 1U << ZSTD_WINDOWLOG_LIMIT_DEFAULT)
		return -(size_t)ZSTD_error_frameParameter_windowTooLarge;
	if (header.frameContentSize == ZSTD_CONTENTSIZE_UNKNOWN)
		header.frameContentSize = 0;
	if (old_zstd_is_skippable(src, src_size))
		header.dictID = 0;
	params->frameContentSize = header.frameContentSize;
	params->windowSize = header.windowSize;
	params->dictID = header.dictID;
	params->checksumFlag = header.checksumFlag;
	return 0;
}

static inline unsigned long long
old_zstd_get_frame_content_size(const void *src, size_t src_size)
{
	old_zstd_frame_params params;

	if (old_zstd_get_frame_params(&params, src, src_size))
		return ZSTD_CONTENTSIZE_ERROR;
	if (!params.windowSize)
		return 0;
	return params.frameContentSize ?: ZSTD_CONTENTSIZE_UNKNOWN;
}

static inline unsigned int old_zstd_get_dict_id_from_frame(const void *src,
							   size_t src_size)
{
	old_zstd_frame_params params;

	return old_zstd_get_frame_params(&params, src, src_size) ?
		       0 :
		       params.dictID;
}

/* The sum over all frames, which must fill src. */
static inline unsigned long long
old_zstd_find_decompressed_size(const void *src, size_t src_size)
{
	unsigned long long total = 0;
	const u8 *p = src;

	while (src_size) {
		unsigned long long size;
		size_t used;

		size = old_zstd_get_frame_content_size(p, src_size);
		if (size >= ZSTD_CONTENTSIZE_ERROR)
			return size;
		used = zstd_find_frame_compressed_size(p, src_size);
		if (zstd_is_error(used) || used > src_size ||
		    total + size < total)
			return ZSTD_CONTENTSIZE_ERROR;
		total += size;
		p += used;
		src_size -= used;
	}
	return total;
}

#endif /* LINUX_OLD_ZSTD_H */
