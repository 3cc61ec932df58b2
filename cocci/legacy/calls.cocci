// Calls of the old zstd API whose arguments change. Plain renames are in
// rules/zstd/legacy/api.toml.
//
// freeze hands each call to these rules on its own, so that one in a macro or
// under #if is treated like any other. Its arguments are reduced to their form:
//
//     a      an object whose address can be taken
//     *a     the same, behind a pointer
//     0      zero or NULL
//     a()    any other value
//
// A call that no rule matches goes to an adapter with the old signature, or is
// a finding if there is none.

@cctx_bound@
identifier cparams;
@@
(
- ZSTD_CCtxWorkspaceBound(*cparams)
+ zstd_cctx_workspace_bound(cparams)
|
- ZSTD_CCtxWorkspaceBound(cparams)
+ zstd_cctx_workspace_bound(&cparams)
)

@cstream_bound@
identifier cparams;
@@
(
- ZSTD_CStreamWorkspaceBound(*cparams)
+ zstd_cstream_workspace_bound(cparams)
|
- ZSTD_CStreamWorkspaceBound(cparams)
+ zstd_cstream_workspace_bound(&cparams)
)

@without_dictionary@
expression ctx, dst, room, src, size, params;
identifier value;
@@
(
- ZSTD_compress_usingDict(ctx, dst, room, src, size, 0, 0, value())
+ old_zstd_compress_cctx(ctx, dst, room, src, size, value())
|
- ZSTD_compress_usingDict(ctx, dst, room, src, size, 0, 0, params)
+ ZSTD_compressCCtx(ctx, dst, room, src, size, params)
|
- ZSTD_decompress_usingDict(ctx, dst, room, src, size, 0, 0)
+ zstd_decompress_dctx(ctx, dst, room, src, size)
)

@compress@
expression ctx, dst, room, src, size;
identifier params;
@@
(
- ZSTD_compressCCtx(ctx, dst, room, src, size, *params)
+ zstd_compress_cctx(ctx, dst, room, src, size, params)
|
- ZSTD_compressCCtx(ctx, dst, room, src, size, params)
+ zstd_compress_cctx(ctx, dst, room, src, size, &params)
)

@init_cstream@
expression pledged, workspace, size;
identifier params;
@@
(
- ZSTD_initCStream(*params, pledged, workspace, size)
+ zstd_init_cstream(params, pledged, workspace, size)
|
- ZSTD_initCStream(params, pledged, workspace, size)
+ zstd_init_cstream(&params, pledged, workspace, size)
)

@get_params@
expression level, size;
@@
- ZSTD_getParams(level, size, 0)
+ zstd_get_params(level, size)

// The old function returned how many bytes to read first, and the new one
// returns 0. freeze writes (void) before a call whose value is not used.
@reset_dstream@
expression stream;
@@
- (void)ZSTD_resetDStream(stream)
+ zstd_reset_dstream(stream)
