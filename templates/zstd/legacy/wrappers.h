/*
 * The kernel-style API, for now on top of the functions above. Callers use
 * only this, so that the library below it can be replaced.
 */
#define LINUX_ZSTD_H

#define ZSTD_BLOCKSIZE_MAX (1 << 17)
#define ZSTD_MINMATCH_MAX 7
#define ZSTD_MINMATCH_MIN 3
#define ZSTD_SKIPPABLEHEADERSIZE 8
#define ZSTD_WINDOWLOG_LIMIT_DEFAULT 27
#define ZSTD_btultra ZSTD_btopt2
#define ZSTD_error_parameter_outOfBound \
	ZSTD_error_compressionParameter_unsupported
#define ZSTD_error_parameter_unsupported ZSTD_error_parameter_unknown

typedef ZSTD_CCtx zstd_cctx;
typedef ZSTD_CDict zstd_cdict;
typedef ZSTD_CStream zstd_cstream;
typedef ZSTD_DCtx zstd_dctx;
typedef ZSTD_DDict zstd_ddict;
typedef ZSTD_DStream zstd_dstream;
typedef ZSTD_ErrorCode zstd_error_code;
typedef ZSTD_compressionParameters zstd_compression_parameters;
typedef ZSTD_frameParameters zstd_frame_parameters;
typedef ZSTD_frameParams zstd_frame_header;
typedef ZSTD_inBuffer zstd_in_buffer;
typedef ZSTD_outBuffer zstd_out_buffer;
typedef ZSTD_parameters zstd_parameters;
typedef ZSTD_strategy zstd_strategy;

static inline unsigned int zstd_is_error(size_t code)
{
	return ZSTD_isError(code);
}

static inline zstd_error_code zstd_get_error_code(size_t code)
{
	return ZSTD_getErrorCode(code);
}

static inline int zstd_max_clevel(void)
{
	return ZSTD_maxCLevel();
}

static inline size_t zstd_compress_bound(size_t src_size)
{
	return ZSTD_compressBound(src_size);
}

static inline zstd_parameters
zstd_get_params(int level, unsigned long long estimated_src_size)
{
	return ZSTD_getParams(level, estimated_src_size, 0);
}

static inline zstd_compression_parameters
zstd_get_cparams(int level, unsigned long long estimated_src_size,
		 size_t dict_size)
{
	return ZSTD_getCParams(level, estimated_src_size, dict_size);
}

static inline size_t
zstd_cctx_workspace_bound(const zstd_compression_parameters *parameters)
{
	return ZSTD_CCtxWorkspaceBound(*parameters);
}

static inline zstd_cctx *zstd_init_cctx(void *workspace, size_t workspace_size)
{
	return ZSTD_initCCtx(workspace, workspace_size);
}

static inline size_t zstd_compress_cctx(zstd_cctx *cctx, void *dst,
					size_t dst_capacity, const void *src,
					size_t src_size,
					const zstd_parameters *parameters)
{
	return ZSTD_compressCCtx(cctx, dst, dst_capacity, src, src_size,
				 *parameters);
}

static inline size_t
zstd_cstream_workspace_bound(const zstd_compression_parameters *cparams)
{
	return ZSTD_CStreamWorkspaceBound(*cparams);
}

static inline zstd_cstream *
zstd_init_cstream(const zstd_parameters *parameters,
		  unsigned long long pledged_src_size, void *workspace,
		  size_t workspace_size)
{
	return ZSTD_initCStream(*parameters, pledged_src_size, workspace,
				workspace_size);
}

static inline size_t zstd_reset_cstream(zstd_cstream *cstream,
					unsigned long long pledged_src_size)
{
	return ZSTD_resetCStream(cstream, pledged_src_size);
}

static inline size_t zstd_compress_stream(zstd_cstream *cstream,
					  zstd_out_buffer *output,
					  zstd_in_buffer *input)
{
	return ZSTD_compressStream(cstream, output, input);
}

static inline size_t zstd_flush_stream(zstd_cstream *cstream,
				       zstd_out_buffer *output)
{
	return ZSTD_flushStream(cstream, output);
}

static inline size_t zstd_end_stream(zstd_cstream *cstream,
				     zstd_out_buffer *output)
{
	return ZSTD_endStream(cstream, output);
}

static inline size_t zstd_dctx_workspace_bound(void)
{
	return ZSTD_DCtxWorkspaceBound();
}

static inline zstd_dctx *zstd_init_dctx(void *workspace, size_t workspace_size)
{
	return ZSTD_initDCtx(workspace, workspace_size);
}

static inline size_t zstd_decompress_dctx(zstd_dctx *dctx, void *dst,
					  size_t dst_capacity, const void *src,
					  size_t src_size)
{
	return ZSTD_decompressDCtx(dctx, dst, dst_capacity, src, src_size);
}

static inline size_t zstd_dstream_workspace_bound(size_t max_window_size)
{
	return ZSTD_DStreamWorkspaceBound(max_window_size);
}

static inline zstd_dstream *zstd_init_dstream(size_t max_window_size,
					      void *workspace,
					      size_t workspace_size)
{
	return ZSTD_initDStream(max_window_size, workspace, workspace_size);
}

static inline size_t zstd_reset_dstream(zstd_dstream *dstream)
{
	size_t hint = ZSTD_resetDStream(dstream);

	return ZSTD_isError(hint) ? hint : 0;
}

static inline size_t zstd_decompress_stream(zstd_dstream *dstream,
					    zstd_out_buffer *output,
					    zstd_in_buffer *input)
{
	return ZSTD_decompressStream(dstream, output, input);
}

static inline size_t zstd_find_frame_compressed_size(const void *src,
						     size_t src_size)
{
	return ZSTD_findFrameCompressedSize(src, src_size);
}

static inline size_t zstd_get_frame_header(zstd_frame_header *params,
					   const void *src, size_t src_size)
{
	return ZSTD_getFrameParams(params, src, src_size);
}
