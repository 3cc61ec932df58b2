/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * Zstandard for kernel callers.
 *
 * Nothing here allocates on its own. Ask a *_workspace_bound() function for a
 * size and hand that much memory, aligned to 8 bytes, to the matching
 * zstd_init_*(); the context lives until the caller frees the workspace. The
 * zstd_create_*() functions take an allocator instead.
 *
 * Test every size_t result with zstd_is_error() before using it as a size.
 * Upstream's own functions are declared in <linux/zstd_lib.h> but are not
 * exported.
 */

#ifndef LINUX_ZSTD_H
#define LINUX_ZSTD_H

#include <linux/types.h>
#include <linux/zstd_errors.h>
#include <linux/zstd_lib.h>

/* Upstream's types, which <linux/zstd_lib.h> describes. */
typedef ZSTD_CCtx zstd_cctx;
typedef ZSTD_CDict zstd_cdict;
typedef ZSTD_CStream zstd_cstream;
typedef ZSTD_DCtx zstd_dctx;
typedef ZSTD_DDict zstd_ddict;
typedef ZSTD_DStream zstd_dstream;
typedef ZSTD_ErrorCode zstd_error_code;
typedef ZSTD_compressionParameters zstd_compression_parameters;
typedef ZSTD_customMem zstd_custom_mem;
typedef ZSTD_dictContentType_e zstd_dict_content_type;
typedef ZSTD_dictLoadMethod_e zstd_dict_load_method;
typedef ZSTD_frameHeader zstd_frame_header;
typedef ZSTD_frameParameters zstd_frame_parameters;
typedef ZSTD_inBuffer zstd_in_buffer;
typedef ZSTD_outBuffer zstd_out_buffer;
typedef ZSTD_parameters zstd_parameters;
typedef ZSTD_strategy zstd_strategy;

/* Errors. These three live in the zstd_decompress module. */

/* Non-zero if a result reports a failure. */
unsigned int zstd_is_error(size_t code);

/* Which failure it was, to compare with the ZSTD_error_* values. */
zstd_error_code zstd_get_error_code(size_t code);

/* A constant string for a log message. */
const char *zstd_get_error_name(size_t code);

/* Levels and parameters. */

/* The fastest level, which is negative. */
int zstd_min_clevel(void);

/* The strongest level. */
int zstd_max_clevel(void);

/* The level that 0 stands for. */
int zstd_default_clevel(void);

/* Room for any input of this size to compress into. */
size_t zstd_compress_bound(size_t src_size);

/* A level's parameters. Give the size, or 0 if unknown, to save memory. */
zstd_parameters zstd_get_params(int level,
				unsigned long long estimated_src_size);

/* The same without the frame's options, allowing for a dictionary. */
zstd_compression_parameters
zstd_get_cparams(int level, unsigned long long estimated_src_size,
		 size_t dict_size);

/* Compressing a whole buffer. */

/* The workspace that zstd_init_cctx() needs for these parameters. */
size_t zstd_cctx_workspace_bound(const zstd_compression_parameters *parameters);

/* A context inside the workspace, or NULL if that is unusable. */
zstd_cctx *zstd_init_cctx(void *workspace, size_t workspace_size);

/* A context that grows through the allocator, or NULL. */
zstd_cctx *zstd_create_cctx_advanced(zstd_custom_mem custom_mem);

/* Releases what zstd_create_cctx_advanced() gave. Accepts NULL. */
size_t zstd_free_cctx(zstd_cctx *cctx);

/* Writes one frame and returns its size. */
size_t zstd_compress_cctx(zstd_cctx *cctx, void *dst, size_t dst_capacity,
			  const void *src, size_t src_size,
			  const zstd_parameters *parameters);

/* Prepares a dictionary, or returns NULL. The bytes must outlive it. */
zstd_cdict *zstd_create_cdict_byreference(const void *dict, size_t dict_size,
					  zstd_compression_parameters cparams,
					  zstd_custom_mem custom_mem);

/* Releases a prepared dictionary, but not its bytes. Accepts NULL. */
size_t zstd_free_cdict(zstd_cdict *cdict);

/* Writes one frame with the dictionary's parameters and returns its size. */
size_t zstd_compress_using_cdict(zstd_cctx *cctx, void *dst,
				 size_t dst_capacity, const void *src,
				 size_t src_size, const zstd_cdict *cdict);

/* Compressing in pieces. Each call advances the pos of its buffers. */

/* The workspace that zstd_init_cstream() needs for these parameters. */
size_t zstd_cstream_workspace_bound(const zstd_compression_parameters *cparams);

/*
 * A stream inside the workspace, or NULL. The pledged size must be exact, or 0
 * for "unknown".
 */
zstd_cstream *zstd_init_cstream(const zstd_parameters *parameters,
				unsigned long long pledged_src_size,
				void *workspace, size_t workspace_size);

/* Starts another frame with the same parameters. Again, 0 is "unknown". */
size_t zstd_reset_cstream(zstd_cstream *cstream,
			  unsigned long long pledged_src_size);

/* Takes what input it can. Returns a good size for the next piece. */
size_t zstd_compress_stream(zstd_cstream *cstream, zstd_out_buffer *output,
			    zstd_in_buffer *input);

/* Writes out what is buffered. Repeat, with more room, until it returns 0. */
size_t zstd_flush_stream(zstd_cstream *cstream, zstd_out_buffer *output);

/* Closes the frame. Repeat, with more room, until it returns 0. */
size_t zstd_end_stream(zstd_cstream *cstream, zstd_out_buffer *output);

/* Decompressing a whole buffer. */

/* The workspace that zstd_init_dctx() needs. */
size_t zstd_dctx_workspace_bound(void);

/* A context inside the workspace, or NULL if that is unusable. */
zstd_dctx *zstd_init_dctx(void *workspace, size_t workspace_size);

/* A context from the allocator, or NULL. */
zstd_dctx *zstd_create_dctx_advanced(zstd_custom_mem custom_mem);

/* Releases what zstd_create_dctx_advanced() gave. Accepts NULL. */
size_t zstd_free_dctx(zstd_dctx *dctx);

/* Decodes whole frames, which must fill src, and returns the output's size. */
size_t zstd_decompress_dctx(zstd_dctx *dctx, void *dst, size_t dst_capacity,
			    const void *src, size_t src_size);

/* Prepares a dictionary, or returns NULL. The bytes must outlive it. */
zstd_ddict *zstd_create_ddict_byreference(const void *dict, size_t dict_size,
					  zstd_custom_mem custom_mem);

/* Releases a prepared dictionary, but not its bytes. Accepts NULL. */
size_t zstd_free_ddict(zstd_ddict *ddict);

/* zstd_decompress_dctx() for frames that were written with a dictionary. */
size_t zstd_decompress_using_ddict(zstd_dctx *dctx, void *dst,
				   size_t dst_capacity, const void *src,
				   size_t src_size, const zstd_ddict *ddict);

/* Decompressing in pieces. Each call advances the pos of its buffers. */

/* The workspace for frames whose window is at most this large. */
size_t zstd_dstream_workspace_bound(size_t max_window_size);

/* A stream inside the workspace, or NULL if that is unusable. */
zstd_dstream *zstd_init_dstream(size_t max_window_size, void *workspace,
				size_t workspace_size);

/* Abandons the current frame, ready for another. */
size_t zstd_reset_dstream(zstd_dstream *dstream);

/* Returns 0 once a frame is decoded and written out, else wants more calls. */
size_t zstd_decompress_stream(zstd_dstream *dstream, zstd_out_buffer *output,
			      zstd_in_buffer *input);

/* Looking at a frame without decoding it. */

/* How many bytes of src the first frame takes up. */
size_t zstd_find_frame_compressed_size(const void *src, size_t src_size);

/* Returns 0 with params filled in, or the src_size that it would need. */
size_t zstd_get_frame_header(zstd_frame_header *params, const void *src,
			     size_t src_size);

#endif /* LINUX_ZSTD_H */
