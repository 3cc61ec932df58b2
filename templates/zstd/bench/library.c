// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/* zstd as its callers use it. codecs.c includes this, and says what it must define. */
#include <linux/zstd.h>

#ifdef FREEZE_OLD_API
#define zstd_max_clevel ZSTD_maxCLevel
#define zstd_is_error ZSTD_isError
#define zstd_get_params(level, size) ZSTD_getParams(level, size, 0)
#define zstd_cctx_workspace_bound(cparams) ZSTD_CCtxWorkspaceBound(*(cparams))
#define zstd_cstream_workspace_bound(cparams) ZSTD_CStreamWorkspaceBound(*(cparams))
#define zstd_dctx_workspace_bound ZSTD_DCtxWorkspaceBound
#define zstd_dstream_workspace_bound ZSTD_DStreamWorkspaceBound
#define zstd_init_cctx ZSTD_initCCtx
#define zstd_init_dctx ZSTD_initDCtx
#define zstd_init_cstream(params, ...) ZSTD_initCStream(*(params), __VA_ARGS__)
#define zstd_init_dstream ZSTD_initDStream
#define zstd_compress_cctx(cctx, out, room, in, size, params) \
	ZSTD_compressCCtx(cctx, out, room, in, size, *(params))
#define zstd_decompress_dctx ZSTD_decompressDCtx
#define zstd_compress_stream ZSTD_compressStream
#define zstd_end_stream ZSTD_endStream
#define zstd_decompress_stream ZSTD_decompressStream
#endif

/* A context is set up once for each unit that is streamed, and else once for each job. */
static void *context;

static ZSTD_parameters parameters(const struct job *job)
{
	ZSTD_parameters chosen = zstd_get_params(job->level, job->unit);

	while (job->piece && (1L << chosen.cParams.windowLog) > job->unit)
		chosen.cParams.windowLog--;
	return chosen;
}

static long library_max_level(const struct job *job)
{
	return zstd_max_clevel();
}

static long library_compress_workspace(const struct job *job)
{
	ZSTD_parameters chosen = parameters(job);

	context = NULL;
	return job->piece ? zstd_cstream_workspace_bound(&chosen.cParams) :
			    zstd_cctx_workspace_bound(&chosen.cParams);
}

static long library_expand_workspace(const struct job *job)
{
	context = NULL;
	return job->piece ? zstd_dstream_workspace_bound(job->unit) : zstd_dctx_workspace_bound();
}

/* Lets a stream see one more piece of a buffer once it has used up the last. */
static void widen(size_t *visible, size_t position, long piece, long total)
{
	if (position == *visible)
		*visible = min_t(size_t, position + piece, total);
}

static long library_compress(const struct job *job, const void *in, long size, void *out, long room)
{
	ZSTD_parameters chosen = parameters(job);
	ZSTD_inBuffer from = { in, 0, 0 };
	ZSTD_outBuffer to = { out, 0, 0 };
	size_t result;
	int ending;

	if (!job->piece) {
		context = context ?: zstd_init_cctx(job->workspace, job->workspace_size);
		if (!context)
			return -1;
		result = zstd_compress_cctx(context, out, room, in, size, &chosen);
		return zstd_is_error(result) ? -1 : (long)result;
	}
	context = zstd_init_cstream(&chosen, size, job->workspace, job->workspace_size);
	while (context && to.pos < room) {
		widen(&from.size, from.pos, job->piece, size);
		widen(&to.size, to.pos, job->piece, room);
		ending = from.pos == size;
		result = ending ? zstd_end_stream(context, &to) :
				  zstd_compress_stream(context, &to, &from);
		if (zstd_is_error(result))
			break;
		if (ending && !result)
			return to.pos;
	}
	return -1;
}

static long library_expand(const struct job *job, const void *in, long size, void *out, long room)
{
	ZSTD_inBuffer from = { in, 0, 0 };
	ZSTD_outBuffer to = { out, 0, 0 };
	size_t result, before;

	if (!job->piece) {
		context = context ?: zstd_init_dctx(job->workspace, job->workspace_size);
		if (!context)
			return -1;
		result = zstd_decompress_dctx(context, out, room, in, size);
		return zstd_is_error(result) ? -1 : (long)result;
	}
	context = zstd_init_dstream(job->unit, job->workspace, job->workspace_size);
	while (context) {
		widen(&from.size, from.pos, job->piece, size);
		widen(&to.size, to.pos, job->piece, room);
		before = from.pos + to.pos;
		result = zstd_decompress_stream(context, &to, &from);
		if (!result)
			return to.pos;
		if (zstd_is_error(result) || from.pos + to.pos == before)
			break;
	}
	return -1;
}
