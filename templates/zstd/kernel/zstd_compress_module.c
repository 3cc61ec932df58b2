// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/*
 * Copyright (c) The freeze contributors.
 *
 * The compression half of <linux/zstd.h>.
 */

#include <linux/kernel.h>
#include <linux/module.h>
#include <linux/zstd.h>

/* Makes a context forget its last use, and take every one of the parameters. */
static size_t zstd_load_parameters(zstd_cctx *cctx, const zstd_parameters *all)
{
	const struct {
		ZSTD_cParameter key;
		int value;
	} settings[] = {
		{ ZSTD_c_strategy, all->cParams.strategy },
		{ ZSTD_c_windowLog, all->cParams.windowLog },
		{ ZSTD_c_chainLog, all->cParams.chainLog },
		{ ZSTD_c_hashLog, all->cParams.hashLog },
		{ ZSTD_c_searchLog, all->cParams.searchLog },
		{ ZSTD_c_minMatch, all->cParams.minMatch },
		{ ZSTD_c_targetLength, all->cParams.targetLength },
		{ ZSTD_c_checksumFlag, all->fParams.checksumFlag },
		{ ZSTD_c_contentSizeFlag, all->fParams.contentSizeFlag },
		{ ZSTD_c_dictIDFlag, !all->fParams.noDictIDFlag },
	};
	size_t status =
		ZSTD_CCtx_reset(cctx, ZSTD_reset_session_and_parameters);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(settings) && !ZSTD_isError(status); i++)
		status = ZSTD_CCtx_setParameter(cctx, settings[i].key,
						settings[i].value);
	return status;
}

int zstd_min_clevel(void)
{
	return ZSTD_minCLevel();
}
EXPORT_SYMBOL(zstd_min_clevel);

int zstd_max_clevel(void)
{
	return ZSTD_maxCLevel();
}
EXPORT_SYMBOL(zstd_max_clevel);

int zstd_default_clevel(void)
{
	return ZSTD_CLEVEL_DEFAULT;
}
EXPORT_SYMBOL(zstd_default_clevel);

size_t zstd_compress_bound(size_t src_size)
{
	return ZSTD_compressBound(src_size);
}
EXPORT_SYMBOL(zstd_compress_bound);

zstd_parameters zstd_get_params(int level,
				unsigned long long estimated_src_size)
{
	return ZSTD_getParams(level, estimated_src_size, 0);
}
EXPORT_SYMBOL(zstd_get_params);

zstd_compression_parameters
zstd_get_cparams(int level, unsigned long long estimated_src_size,
		 size_t dict_size)
{
	return ZSTD_getCParams(level, estimated_src_size, dict_size);
}
EXPORT_SYMBOL(zstd_get_cparams);

size_t zstd_cctx_workspace_bound(const zstd_compression_parameters *parameters)
{
	return ZSTD_estimateCCtxSize_usingCParams(*parameters);
}
EXPORT_SYMBOL(zstd_cctx_workspace_bound);

zstd_cctx *zstd_init_cctx(void *workspace, size_t workspace_size)
{
	return workspace ? ZSTD_initStaticCCtx(workspace, workspace_size) :
			   NULL;
}
EXPORT_SYMBOL(zstd_init_cctx);

zstd_cctx *zstd_create_cctx_advanced(zstd_custom_mem custom_mem)
{
	return ZSTD_createCCtx_advanced(custom_mem);
}
EXPORT_SYMBOL(zstd_create_cctx_advanced);

size_t zstd_free_cctx(zstd_cctx *cctx)
{
	return ZSTD_freeCCtx(cctx);
}
EXPORT_SYMBOL(zstd_free_cctx);

size_t zstd_compress_cctx(zstd_cctx *cctx, void *dst, size_t dst_capacity,
			  const void *src, size_t src_size,
			  const zstd_parameters *parameters)
{
	size_t status = zstd_load_parameters(cctx, parameters);

	if (ZSTD_isError(status))
		return status;
	return ZSTD_compress2(cctx, dst, dst_capacity, src, src_size);
}
EXPORT_SYMBOL(zstd_compress_cctx);

zstd_cdict *zstd_create_cdict_byreference(const void *dict, size_t dict_size,
					  zstd_compression_parameters cparams,
					  zstd_custom_mem custom_mem)
{
	return ZSTD_createCDict_advanced(dict, dict_size, ZSTD_dlm_byRef,
					 ZSTD_dct_auto, cparams, custom_mem);
}
EXPORT_SYMBOL(zstd_create_cdict_byreference);

size_t zstd_free_cdict(zstd_cdict *cdict)
{
	return ZSTD_freeCDict(cdict);
}
EXPORT_SYMBOL(zstd_free_cdict);

size_t zstd_compress_using_cdict(zstd_cctx *cctx, void *dst,
				 size_t dst_capacity, const void *src,
				 size_t src_size, const zstd_cdict *cdict)
{
	return ZSTD_compress_usingCDict(cctx, dst, dst_capacity, src, src_size,
					cdict);
}
EXPORT_SYMBOL(zstd_compress_using_cdict);

size_t zstd_cstream_workspace_bound(const zstd_compression_parameters *cparams)
{
	return ZSTD_estimateCStreamSize_usingCParams(*cparams);
}
EXPORT_SYMBOL(zstd_cstream_workspace_bound);

size_t zstd_reset_cstream(zstd_cstream *cstream,
			  unsigned long long pledged_src_size)
{
	size_t status = ZSTD_CCtx_reset(cstream, ZSTD_reset_session_only);

	/* A reset leaves the size unknown, which is what 0 asks for. */
	if (ZSTD_isError(status) || !pledged_src_size)
		return status;
	return ZSTD_CCtx_setPledgedSrcSize(cstream, pledged_src_size);
}
EXPORT_SYMBOL(zstd_reset_cstream);

zstd_cstream *zstd_init_cstream(const zstd_parameters *parameters,
				unsigned long long pledged_src_size,
				void *workspace, size_t workspace_size)
{
	zstd_cstream *stream = zstd_init_cctx(workspace, workspace_size);

	if (!stream || ZSTD_isError(zstd_load_parameters(stream, parameters)) ||
	    ZSTD_isError(zstd_reset_cstream(stream, pledged_src_size)))
		return NULL;
	return stream;
}
EXPORT_SYMBOL(zstd_init_cstream);

size_t zstd_compress_stream(zstd_cstream *cstream, zstd_out_buffer *output,
			    zstd_in_buffer *input)
{
	return ZSTD_compressStream(cstream, output, input);
}
EXPORT_SYMBOL(zstd_compress_stream);

size_t zstd_flush_stream(zstd_cstream *cstream, zstd_out_buffer *output)
{
	return ZSTD_flushStream(cstream, output);
}
EXPORT_SYMBOL(zstd_flush_stream);

size_t zstd_end_stream(zstd_cstream *cstream, zstd_out_buffer *output)
{
	return ZSTD_endStream(cstream, output);
}
EXPORT_SYMBOL(zstd_end_stream);

MODULE_DESCRIPTION("Zstandard compression");
MODULE_LICENSE("Dual BSD/GPL");
