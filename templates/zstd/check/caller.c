// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause

#include "caller.h"

int allocations;

static void *allocate(void *opaque, size_t size)
{
	allocations++;
	return host_alloc(size).at;
}

static void release(void *opaque, void *memory)
{
	allocations -= memory != NULL;
	host_free(memory);
}

const zstd_custom_mem allocator = { allocate, release, NULL };

static size_t smaller(size_t left, size_t right)
{
	return left < right ? left : right;
}

size_t succeeded(const char *function, size_t result)
{
	if (zstd_is_error(result))
		fault(function, "fails with \"%s\"",
		      zstd_get_error_name(result));
	return result;
}

void *present(const char *function, void *pointer)
{
	if (!pointer)
		fault(function, "gives NULL");
	return pointer;
}

struct bytes copy_of(const void *start, size_t size)
{
	struct bytes copy = host_alloc(size);

	memcpy(copy.at, start, size);
	return copy;
}

static struct bytes trimmed(struct bytes room, size_t size)
{
	struct bytes exact = copy_of(room.at, size);

	host_free(room.at);
	return exact;
}

struct bytes compress(struct bytes plain, zstd_parameters parameters)
{
	struct bytes room = host_alloc(zstd_compress_bound(plain.size));
	struct bytes space =
		host_alloc(MUST(zstd_cctx_workspace_bound, &parameters.cParams));
	zstd_cctx *context = MADE(zstd_init_cctx, space.at, space.size);
	size_t size = MUST(zstd_compress_cctx, context, room.at, room.size,
			   plain.at, plain.size, &parameters);

	host_free(space.at);
	return trimmed(room, size);
}

struct bytes compress_with(struct bytes plain, int level,
			   struct bytes dictionary)
{
	struct bytes room = host_alloc(zstd_compress_bound(plain.size));
	zstd_cctx *context = MADE(zstd_create_cctx_advanced, allocator);
	zstd_cdict *prepared = MADE(
		zstd_create_cdict_byreference, dictionary.at, dictionary.size,
		zstd_get_cparams(level, plain.size, dictionary.size), allocator);
	size_t size = MUST(zstd_compress_using_cdict, context, room.at,
			   room.size, plain.at, plain.size, prepared);

	MUST(zstd_free_cdict, prepared);
	MUST(zstd_free_cctx, context);
	return trimmed(room, size);
}

size_t feed(zstd_cstream *stream, struct bytes plain, struct bytes room)
{
	size_t taken = 0, written = 0, result;
	bool ending;

	do {
		zstd_in_buffer in = { plain.at + taken,
				      smaller(PIECE, plain.size - taken) };
		zstd_out_buffer out = { room.at + written,
					smaller(PIECE, room.size - written) };

		ending = !in.size;
		result = ending ? zstd_end_stream(stream, &out) :
				  zstd_compress_stream(stream, &out, &in);
		/* As btrfs may, close a block early now and then. */
		if (!zstd_is_error(result) && !ending && taken == 2 * PIECE)
			result = zstd_flush_stream(stream, &out);
		if (zstd_is_error(result))
			return result;
		if (!in.pos && !out.pos && result)
			fault("zstd_compress_stream", "makes no progress");
		taken += in.pos;
		written += out.pos;
	} while (!ending || result);
	return written;
}

struct bytes compress_stream(struct bytes plain, zstd_parameters parameters,
			     size_t pledge)
{
	struct bytes room = host_alloc(2 * zstd_compress_bound(plain.size));
	struct bytes space = host_alloc(
		MUST(zstd_cstream_workspace_bound, &parameters.cParams));
	zstd_cstream *stream = MADE(zstd_init_cstream, &parameters, pledge,
				    space.at, space.size);
	size_t size = succeeded("zstd_compress_stream", feed(stream, plain, room));

	host_free(space.at);
	return trimmed(room, size);
}

size_t decompress(struct bytes frame, struct bytes room, struct bytes dictionary)
{
	zstd_dctx *context;
	size_t result;

	if (dictionary.at) {
		zstd_ddict *prepared = MADE(zstd_create_ddict_byreference,
					    dictionary.at, dictionary.size,
					    allocator);

		context = MADE(zstd_create_dctx_advanced, allocator);
		result = zstd_decompress_using_ddict(context, room.at, room.size,
						     frame.at, frame.size,
						     prepared);
		MUST(zstd_free_ddict, prepared);
		MUST(zstd_free_dctx, context);
	} else {
		struct bytes space = host_alloc(zstd_dctx_workspace_bound());

		context = MADE(zstd_init_dctx, space.at, space.size);
		result = zstd_decompress_dctx(context, room.at, room.size,
					      frame.at, frame.size);
		host_free(space.at);
	}
	return result;
}

size_t decompress_stream(struct bytes frame, struct bytes room, size_t window)
{
	struct bytes space =
		host_alloc(MUST(zstd_dstream_workspace_bound, window));
	zstd_dstream *stream =
		MADE(zstd_init_dstream, window, space.at, space.size);
	size_t taken = 0, written = 0, result;

	MUST(zstd_reset_dstream, stream);
	do {
		zstd_in_buffer in = { frame.at + taken,
				      smaller(PIECE, frame.size - taken) };
		zstd_out_buffer out = { room.at + written,
					smaller(PIECE, room.size - written) };

		result = zstd_decompress_stream(stream, &out, &in);
		if (!in.pos && !out.pos && result && !zstd_is_error(result))
			result = UNFINISHED;
		taken += in.pos;
		written += out.pos;
	} while (result && !zstd_is_error(result));
	host_free(space.at);
	return result ?: written;
}

static size_t first_difference(const u8 *got, struct bytes plain)
{
	size_t at = 0;

	if (!memcmp(got, plain.at, plain.size))
		return plain.size;
	while (got[at] == plain.at[at])
		at++;
	return at;
}

void expect_bytes(const char *function, size_t result, const u8 *got,
		  struct bytes plain)
{
	size_t at;

	if (succeeded(function, result) != plain.size)
		fault(function, "gives %zu bytes, not %zu", result, plain.size);
	at = first_difference(got, plain);
	if (at < plain.size)
		fault(function, "gives wrong bytes: byte %zu is %#x, not %#x",
		      at, got[at], plain.at[at]);
}

/* So that the zstd program can tell a bad frame from a bad decoder. */
static void keep(struct bytes frame, struct bytes plain, struct bytes dictionary)
{
	host_write("suspect.zst", frame);
	host_write("suspect", plain);
	if (dictionary.at)
		host_write("suspect.dictionary", dictionary);
}

void expect_frame(struct bytes frame, struct bytes plain, struct bytes dictionary)
{
	struct bytes room = host_alloc(plain.size);
	size_t result = decompress(frame, room, dictionary);
	bool whole = result == plain.size;
	size_t at = whole ? first_difference(room.at, plain) : 0;

	if (!whole || at < plain.size)
		keep(frame, plain, dictionary);
	if (whole && at < plain.size) {
		/* Once more with room to spare, as ASan watches 8 bytes at once. */
		struct bytes again = host_alloc(plain.size + 8);

		again.size = plain.size;
		again.at[at] = ~room.at[at];
		host_watch(again.at + at);
		decompress(frame, again, dictionary);
		host_name_last_writer();
	}
	expect_bytes(dictionary.at ? "zstd_decompress_using_ddict" :
				     "zstd_decompress_dctx",
		     result, room.at, plain);
	host_free(room.at);
}

void expect_stream(struct bytes frame, struct bytes plain)
{
	struct bytes room = host_alloc(plain.size);
	zstd_frame_header header;
	size_t result;

	if (MUST(zstd_get_frame_header, &header, frame.at, frame.size))
		fault("zstd_get_frame_header", "wants more than a whole frame");
	result = decompress_stream(frame, room, header.windowSize);
	if (result != plain.size || first_difference(room.at, plain) < result)
		keep(frame, plain, NO_DICTIONARY);
	expect_bytes("zstd_decompress_stream", result, room.at, plain);
	host_free(room.at);
}
