// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/*
 * The behaviour tests. The arguments are a case and its seconds of CPU time.
 * Its inputs lie in the folder above, and it may write to the current one.
 */

#include "caller.h"

#include "../lib/zstd/common/debug.h"

#define KIB 1024

static struct bytes text, noise;

#define for_each_level(level)                                       \
	for (int level = zstd_min_clevel(); level <= zstd_max_clevel(); \
	     level = level < -5 ? -5 : level + 1)

static struct bytes some(struct bytes all, size_t size)
{
	return copy_of(all.at, size);
}

static void must_refuse(const char *function, size_t result, const char *what)
{
	if (!zstd_is_error(result))
		fault(function, "accepts %s", what);
}

static void must_shrink(const char *function, struct bytes frame, size_t size)
{
	if (frame.size >= size)
		fault(function, "does not shrink text: %zu bytes, against %zu",
		      frame.size, size);
}

static void expect_both_ways(struct bytes frame, struct bytes plain)
{
	size_t size = MUST(zstd_find_frame_compressed_size, frame.at, frame.size);

	expect_frame(frame, plain, NO_DICTIONARY);
	expect_stream(frame, plain);
	if (size != frame.size)
		fault("zstd_find_frame_compressed_size", "gives %zu, not %zu",
		      size, frame.size);
}

static void assertions(void)
{
	volatile int yes = 1;

	host_count_assertions();
	assert(yes);
	if (host_assertions_counted())
		fault("assert", "fires when its condition holds");
	host_count_assertions();
	assert(!yes);
	if (!host_assertions_counted())
		fault("assert", "is silent when its condition fails");
}

static void levels(void)
{
	struct bytes plain = some(text, 17 * KIB);

	for_each_level(level) {
		struct bytes frame;

		doing("level %d", level);
		frame = compress(plain, zstd_get_params(level, plain.size));
		expect_frame(frame, plain, NO_DICTIONARY);
		if (level >= 0)
			must_shrink("zstd_compress_cctx", frame, plain.size);
	}
}

static void streams(void)
{
	struct bytes plain = some(text, 18 * KIB);

	for_each_level(level) {
		zstd_parameters parameters = zstd_get_params(level, plain.size);

		/* A window this small slides, and its buffers wrap around. */
		parameters.cParams.windowLog = 12;
		doing("level %d", level);
		expect_stream(compress_stream(plain, parameters, plain.size),
			      plain);
	}
}

static void blocks(void)
{
	static const int chosen[] = { 1, 3, 6 };

	for (size_t i = 0; i < ARRAY_SIZE(chosen); i++) {
		zstd_parameters parameters = zstd_get_params(chosen[i], 0);

		doing("level %d", chosen[i]);
		expect_both_ways(i == 1 ? compress_stream(text, parameters, 0) :
					  compress(text, parameters),
				 text);
	}
}

static void edges(void)
{
	static const size_t sizes[] = { 0, 1, 7, 8, 255, 256, PIECE, PIECE + 1 };
	struct bytes zeros = host_alloc(2 * PIECE);
	const struct bytes kinds[] = { text, noise, zeros };

	memset(zeros.at, 0, zeros.size);
	for (size_t i = 0; i < ARRAY_SIZE(sizes) * ARRAY_SIZE(kinds); i++) {
		struct bytes plain = some(kinds[i % 3], sizes[i / 3]);
		zstd_parameters parameters = zstd_get_params(3, 2 * PIECE);
		struct bytes frame;

		doing("%zu bytes", plain.size);
		frame = compress(plain, parameters);
		expect_both_ways(frame, plain);
		expect_both_ways(compress_stream(plain, parameters, 0), plain);
		if (plain.size)
			must_refuse("zstd_decompress_dctx",
				    decompress(frame, host_alloc(plain.size - 1),
					       NO_DICTIONARY),
				    "an output buffer that is too small");
	}
}

static void dictionaries(void)
{
	struct bytes page = copy_of(text.at + 64 * KIB, PIECE);
	struct bytes trained = host_read("../dictionary");
	struct bytes raw = copy_of(text.at + 62 * KIB, PIECE);

	for_each_level(level) {
		struct bytes dictionary = level % 2 ? trained : raw;
		struct bytes frame;

		doing("level %d", level);
		frame = compress_with(page, level, dictionary);
		expect_frame(frame, page, dictionary);
		if (level > 0)
			must_refuse("zstd_decompress_dctx",
				    decompress(frame, host_alloc(page.size),
					       NO_DICTIONARY),
				    "a frame without the dictionary that it needs");
		if (allocations)
			fault("zstd_free_cctx", "leaves %d allocations behind",
			      allocations);
	}
}

/* Too little must be refused, or else be enough. It is never overrun. */
static void squeeze(struct bytes plain, zstd_parameters parameters, size_t size,
		    bool hopeless)
{
	struct bytes room = host_alloc(zstd_compress_bound(plain.size));
	struct bytes space = host_alloc(size);
	zstd_cctx *context = zstd_init_cctx(space.at, size);

	if (context) {
		room.size = zstd_compress_cctx(context, room.at, room.size,
					       plain.at, plain.size,
					       &parameters);
		if (hopeless)
			must_refuse("zstd_compress_cctx", room.size,
				    "a workspace that is far too small");
		if (!zstd_is_error(room.size))
			expect_frame(room, plain, NO_DICTIONARY);
	}
	host_free(space.at);
}

static void workspaces(void)
{
	struct bytes plain = some(text, PIECE), space, frame;
	size_t bound;

	for (int level = 1; level <= zstd_max_clevel(); level += 3) {
		zstd_parameters parameters = zstd_get_params(level, plain.size);

		doing("level %d", level);
		bound = zstd_cctx_workspace_bound(&parameters.cParams);
		squeeze(plain, parameters, bound - 8, false);
		squeeze(plain, parameters, bound / 2, false);
		squeeze(plain, parameters, bound / 8, true);
		squeeze(plain, parameters, 64, true);
	}
	/* btrfs sizes each level for 128 KiB, and pledges no size for less. */
	for (int level = 1; level <= 15; level++) {
		doing("level %d, sized for 128 KiB", level);
		expect_stream(compress_stream(some(text, KIB),
					      zstd_get_params(level, 128 * KIB),
					      0),
			      some(text, KIB));
	}
	doing("decompression");
	space = host_alloc(zstd_dctx_workspace_bound() - 8);
	if (zstd_init_dctx(space.at, space.size))
		fault("zstd_init_dctx", "accepts a workspace that is too small");
	if (zstd_init_dctx(NULL, 1 << 20))
		fault("zstd_init_dctx", "accepts NULL as its workspace");
	if (zstd_init_cctx(NULL, 1 << 20))
		fault("zstd_init_cctx", "accepts NULL as its workspace");
	plain = some(text, 32 * KIB);
	frame = compress_stream(plain, zstd_get_params(1, plain.size), 0);
	must_refuse("zstd_decompress_stream",
		    decompress_stream(frame, host_alloc(plain.size), KIB),
		    "a window that is larger than its workspace");
}

static void expect_size(const char *function, size_t result, struct bytes room,
			struct bytes plain, size_t pledge)
{
	zstd_frame_header header;

	if (zstd_is_error(result))
		fault(function, "makes a stream that fails with \"%s\"",
		      zstd_get_error_name(result));
	room.size = result;
	MUST(zstd_get_frame_header, &header, room.at, room.size);
	if (header.frameContentSize != (pledge ?: ZSTD_CONTENTSIZE_UNKNOWN))
		fault(function, "makes a frame that claims %llu bytes",
		      header.frameContentSize);
	expect_both_ways(room, plain);
}

static void pledges(void)
{
	struct bytes plain = some(text, 3 * PIECE), room = host_alloc(4 * PIECE);
	zstd_parameters parameters = zstd_get_params(1, plain.size);
	struct bytes space =
		host_alloc(zstd_cstream_workspace_bound(&parameters.cParams));
	zstd_cstream *stream;

	for (size_t pledge = 0; pledge <= plain.size; pledge += plain.size) {
		doing("a pledged size of %zu%s", pledge,
		      pledge ? "" : ", which must mean unknown");
		stream = MADE(zstd_init_cstream, &parameters, pledge, space.at,
			      space.size);
		expect_size("zstd_init_cstream", feed(stream, plain, room),
			    room, plain, pledge);
		MUST(zstd_reset_cstream, stream, pledge);
		expect_size("zstd_reset_cstream", feed(stream, plain, room),
			    room, plain, pledge);
	}
	doing("a false pledge");
	MUST(zstd_reset_cstream, stream, plain.size + 1);
	must_refuse("zstd_end_stream", feed(stream, plain, room),
		    "fewer bytes than were pledged");
}

static struct bytes checksummed(struct bytes plain, int level)
{
	zstd_parameters parameters = zstd_get_params(level, plain.size);

	parameters.fParams.checksumFlag = 1;
	return compress(plain, parameters);
}

static void checksums(void)
{
	struct bytes plain = some(text, 3 * PIECE + 21);
	struct bytes frame = checksummed(plain, 3), room = host_alloc(plain.size);

	expect_both_ways(frame, plain);
	frame.at[frame.size - 1] ^= 1;
	if (zstd_get_error_code(decompress(frame, room, NO_DICTIONARY)) !=
	    ZSTD_error_checksum_wrong)
		fault("zstd_decompress_dctx", "misses a wrong checksum");
	if (zstd_get_error_code(decompress_stream(frame, room, plain.size)) !=
	    ZSTD_error_checksum_wrong)
		fault("zstd_decompress_stream", "misses a wrong checksum");
}

static void damage(void)
{
	struct bytes plain = some(text, 1200), room = host_alloc(plain.size);
	struct bytes frame = checksummed(plain, 5);

	for (size_t at = 1; at < frame.size; at++) {
		struct bytes cut = some(frame, at), bad = some(frame, frame.size);
		bool whole = at % 2;
		const char *function = whole ? "zstd_decompress_dctx" :
					       "zstd_decompress_stream";
		size_t result;

		doing("a frame cut at byte %zu", at);
		must_refuse(function,
			    whole ? decompress(cut, room, NO_DICTIONARY) :
				    decompress_stream(cut, room, PIECE),
			    "a truncated frame");
		doing("a frame with byte %zu changed", at);
		bad.at[at] ^= 1 << noise.at[at] % 8;
		result = whole ? decompress(bad, room, NO_DICTIONARY) :
				 decompress_stream(bad, room, PIECE);
		if (!zstd_is_error(result))
			expect_bytes(function, result, room.at, plain);
	}
}

/* The frame lies at the end of the buffer that it is decompressed into. */
static void overlay(struct bytes frame, struct bytes plain, size_t margin)
{
	struct bytes room = host_alloc(plain.size + margin);
	struct bytes moved = { room.at + room.size - frame.size, frame.size };

	doing("%zu bytes in place, with a margin of %zu", plain.size, margin);
	memcpy(moved.at, frame.at, frame.size);
	expect_bytes("zstd_decompress_dctx",
		     decompress(moved, room, NO_DICTIONARY), room.at, plain);
}

/* What the x86 boot code leaves between the two ends. */
static size_t boot_margin(struct bytes plain)
{
	return plain.size / 256 + 128 * KIB;
}

static void in_place(void)
{
	struct bytes frame = checksummed(noise, 1);
	struct bytes literals = some(noise, noise.size);

	/* Blocks that barely shrink keep the input close ahead of the output. */
	for (size_t at = 0; at < literals.size; at++)
		literals.at[at] /= 2;
	overlay(checksummed(literals, 1), literals, boot_margin(literals));
	overlay(checksummed(text, 1), text, boot_margin(text));
	overlay(frame, noise, boot_margin(noise));
	/* Stored blocks need next to no margin, as long as they are moved. */
	overlay(frame, noise, frame.size - noise.size + 64);
}

static void image(void)
{
	struct bytes plain = host_read("../image");

	overlay(host_read("../image.zst"), plain, boot_margin(plain));
}

static void from_zstd(void)
{
	static const char *const frames[] = { "../fast.zst", "../default.zst",
					      "../best.zst" };

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		doing("%s from the zstd program", frames[i] + 3);
		expect_both_ways(host_read(frames[i]), text);
	}
	doing("a frame with a dictionary, from the zstd program");
	expect_frame(host_read("../page.zst"), some(text, PIECE),
		     host_read("../dictionary"));
}

/* freeze gives these to the zstd program. Each is named for its function. */
static void to_zstd(void)
{
	struct bytes plain = some(text, 2 * PIECE + 13);
	zstd_parameters parameters = zstd_get_params(19, plain.size);

	parameters.fParams.checksumFlag = 1;
	host_write("plain", plain);
	host_write("zstd_compress_cctx.zst", checksummed(plain, 3));
	host_write("zstd_compress_stream.zst",
		   compress_stream(plain, parameters, 0));
	host_write("zstd_compress_using_cdict.zst",
		   compress_with(plain, 7, host_read("../dictionary")));
}

int main(int count, char **words)
{
	static const struct test_case cases[] = {
		CASE(assertions), CASE(levels),	      CASE(streams),    CASE(blocks),
		CASE(edges),	  CASE(dictionaries), CASE(workspaces), CASE(pledges),
		CASE(checksums),  CASE(damage),	      CASE(in_place),   CASE(image),
		CASE(from_zstd),  CASE(to_zstd),      { NULL },
	};

	text = host_read("../text");
	noise = host_read("../noise");
	return run_case(cases, count, words);
}
