// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/* The behaviour stage's cases. check.toml lists them. */

#include <linux/kernel.h>
#include <linux/unaligned.h>

#include "../lib/lz4/lz4_deps.h"
#include "caller.h"

#define PAGE 4096
#define LEGACY_MAGIC 0x184c2102
#define LEGACY_BLOCK (8 << 20)

static struct bytes text, noise;

/* The fast compressor, and one level for each of the HC coder's parsers. */
static const int some_levels[] = { 0, 2, 9, 16 };

static u32 roll(u32 sides)
{
	static u32 state = 1;

	state = state * 1664525 + 1013904223;
	return (state >> 8) % sides;
}

static void round_trip(struct bytes plain, int level)
{
	struct bytes block = compress(plain, level);

	expect_block(block, plain);
	host_free(block.at);
}

static void assertions(void)
{
	host_count_assertions();
	assert(1);
	if (host_assertions_counted())
		fault("assert", "fires when its condition holds");
	host_count_assertions();
	assert(0);
	if (!host_assertions_counted())
		fault("assert", "does not fire when its condition fails");
}

static void expect_legacy(const char *path, struct bytes plain)
{
	struct bytes file = host_read(path);
	size_t at = 4, done = 0;

	doing("reading %s", path);
	while (at < file.size) {
		struct bytes block = copy_of(file.at + at + 4,
					     get_unaligned_le32(file.at + at));
		struct bytes part = { plain.at + done, plain.size - done };

		if (part.size > LEGACY_BLOCK)
			part.size = LEGACY_BLOCK;
		expect_block(block, part);
		expect_in_place(block, part);
		at += 4 + block.size;
		done += part.size;
		host_free(block.at);
	}
	if (done != plain.size)
		fault("LZ4_decompress_safe", "gives %zu bytes in all", done);
}

static void from_lz4(void)
{
	expect_legacy("../fast.lz4", text);
	expect_legacy("../best.lz4", text);
}

static void image(void)
{
	expect_legacy("../image.lz4", host_read("../image"));
}

static void to_lz4(void)
{
	static const char *const names[] = { "LZ4_compress_fast.lz4",
					     "LZ4_compress_HC.lz4" };

	host_write("plain", text);
	for (int hc = 0; hc < 2; hc++) {
		struct bytes block = compress(text, hc ? 10 : -1);
		struct bytes file = host_alloc(LEGACY_HEADER + block.size);

		put_unaligned_le32(LEGACY_MAGIC, file.at);
		put_unaligned_le32(block.size, file.at + 4);
		memcpy(file.at + LEGACY_HEADER, block.at, block.size);
		host_write(names[hc], file);
	}
}

/* Above 64 KiB the fast compressor has another kind of table. */
static void levels(void)
{
	for (int level = -3; level <= LZ4HC_MAX_CLEVEL; level++) {
		struct bytes plain = copy_of(
			text.at, level <= 2 || level == 9 ? 70000 : 12000);
		struct bytes block, tight;

		doing("level %d", level);
		block = compress(plain, level);
		expect_block(block, plain);
		if (block.size > plain.size * 9 / 10)
			fault(compressor_of(level), "hardly compresses text");
		tight = host_alloc(block.size - 1);
		if (compress_into(plain, tight, level))
			fault(compressor_of(level), "accepts too little room");
	}
}

/* Tiny inputs, noise, and repeats of each short period with each kind of end.
 */
static void edges(void)
{
	for (int i = 0; i < ARRAY_SIZE(some_levels); i++) {
		doing("level %d", some_levels[i]);
		for (int size = 0; size < 40; size++)
			round_trip(copy_of(text.at, size), some_levels[i]);
		round_trip(copy_of(noise.at, 70000), some_levels[i]);
	}
	for (int period = 1; period <= 34; period++) {
		for (int size = 13; size < 700; size += size < 90 ? 1 : 61) {
			struct bytes plain = host_alloc(size);

			doing("%d bytes of period %d", size, period);
			for (int i = 0; i < size; i++)
				plain.at[i] = noise.at[i % period];
			round_trip(plain, 0);
			host_free(plain.at);
		}
	}
}

static void *new_stream(int level, struct bytes dictionary)
{
	void *stream;

	if (level > 0) {
		stream = host_alloc(sizeof(LZ4_streamHC_t)).at;
		LZ4_resetStreamHC(stream, level);
		if (dictionary.size)
			LZ4_loadDictHC(stream, dictionary.at, dictionary.size);
	} else {
		stream = host_alloc(sizeof(LZ4_stream_t)).at;
		if (dictionary.size)
			LZ4_loadDict(stream, dictionary.at, dictionary.size);
		else
			LZ4_resetStream(stream);
	}
	return stream;
}

static struct bytes next_block(void *stream, int level, struct bytes plain)
{
	struct bytes room = host_alloc(LZ4_compressBound(plain.size));
	int size = level > 0 ?
			   LZ4_compress_HC_continue(stream, plain.at, room.at,
						    plain.size, room.size) :
			   LZ4_compress_fast_continue(stream, plain.at, room.at,
						      plain.size, room.size, 1);

	if (size <= 0)
		fault(level > 0 ? "LZ4_compress_HC_continue" :
				  "LZ4_compress_fast_continue",
		      "fails with all the room it may need");
	return copy_of(room.at, size);
}

/* The input goes away after each block, so its history has to be saved. */
static void streams(void)
{
	for (int i = 0; i < ARRAY_SIZE(some_levels); i++) {
		int level = some_levels[i];
		void *stream = new_stream(level, (struct bytes){ NULL, 0 });
		struct bytes saved = host_alloc(20000);
		struct bytes out = host_alloc(20 * PAGE),
			     trusted = host_alloc(20 * PAGE);
		LZ4_streamDecode_t safe, fast;

		LZ4_setStreamDecode(&safe, NULL, 0);
		LZ4_setStreamDecode(&fast, NULL, 0);
		for (size_t at = 0; at < out.size; at += PAGE) {
			struct bytes plain = copy_of(text.at + at, PAGE), block;
			int size;

			doing("level %d, at %zu", level, at);
			block = next_block(stream, level, plain);
			if (level > 0)
				LZ4_saveDictHC(stream, saved.at, saved.size);
			else
				LZ4_saveDict(stream, saved.at, saved.size);
			size = LZ4_decompress_safe_continue(
				&safe, block.at, out.at + at, block.size, PAGE);
			expect_bytes("LZ4_decompress_safe_continue", size,
				     out.at + at, plain);
			size = LZ4_decompress_fast_continue(
				&fast, block.at, trusted.at + at, PAGE);
			expect_bytes("LZ4_decompress_fast_continue",
				     size == block.size ? PAGE : -1,
				     trusted.at + at, plain);
			host_free(plain.at);
		}
	}
}

/* Blocks follow each other in a ring, and each lap overwrites the history. */
static void ring(void)
{
	for (int i = 0; i < ARRAY_SIZE(some_levels); i++) {
		int level = some_levels[i];
		void *stream = new_stream(level, (struct bytes){ NULL, 0 });
		struct bytes lap = host_alloc(5 * PAGE);
		struct bytes out = host_alloc(18 * PAGE);
		LZ4_streamDecode_t decoder;

		if (level > 0 && LZ4_saveDictHC(stream, out.at, out.size))
			fault("LZ4_saveDictHC", "finds history in a new stream");
		LZ4_setStreamDecode(&decoder, NULL, 0);
		for (size_t at = 0; at < out.size; at += PAGE) {
			struct bytes plain = { lap.at + at % lap.size, PAGE };
			struct bytes block;
			int size;

			doing("level %d, at %zu", level, at);
			memcpy(plain.at, text.at + at, PAGE);
			block = next_block(stream, level, plain);
			size = LZ4_decompress_safe_continue(&decoder, block.at,
							    out.at + at,
							    block.size, PAGE);
			expect_bytes("LZ4_decompress_safe_continue", size,
				     out.at + at, plain);
		}
	}
}

/* As zram does, which copies a stream that has the dictionary loaded. */
static void dictionaries(void)
{
	struct bytes dictionary = copy_of(text.at, 30000);
	struct bytes plain = copy_of(text.at + 28000, PAGE);

	for (int i = 0; i < ARRAY_SIZE(some_levels); i++) {
		int level = some_levels[i], size;
		size_t state = level > 0 ? sizeof(LZ4_streamHC_t) :
					   sizeof(LZ4_stream_t);
		struct bytes stream =
			copy_of(new_stream(level, dictionary), state);
		struct bytes block, out = host_alloc(PAGE);

		doing("level %d", level);
		block = next_block(stream.at, level, plain);
		if (block.size >= compress(plain, level).size)
			fault(compressor_of(level),
			      "gains nothing from a dictionary");
		for (int decoder = DICTIONARY_APART; decoder < DECODERS;
		     decoder++) {
			memset(out.at, 0x55, PAGE);
			size = decode(decoder, block, out, dictionary);
			expect_bytes(decoder_names[decoder], size, out.at,
				     plain);
		}
		memset(out.at, 0x55, PAGE);
		size = LZ4_decompress_fast_usingDict(
			block.at, out.at, PAGE, dictionary.at, dictionary.size);
		expect_bytes("LZ4_decompress_fast_usingDict",
			     size == block.size ? PAGE : -1, out.at, plain);
		if (decode(WHOLE, block, out, dictionary) >= 0)
			fault("LZ4_decompress_safe",
			      "accepts a match before its output");
	}
}

static void filling(void)
{
	struct bytes work = host_alloc(LZ4_MEM_COMPRESS);

	for (int size = 20; size < 200000; size = size * 3 + 1) {
		struct bytes block = host_alloc(size), plain = text;
		int taken = text.size, made;

		doing("%d bytes of room", size);
		made = LZ4_compress_destSize(text.at, block.at, &taken, size,
					     work.at);
		if (made < size - 16 && taken != text.size)
			fault("LZ4_compress_destSize", "fills only %d bytes",
			      made);
		plain.size = taken;
		expect_block(copy_of(block.at, made), plain);
	}
}

/* erofs wants the start of an extent, and an old image pads its blocks. */
static void partial(void)
{
	struct bytes plain = { text.at, 3 * PAGE }, block = compress(plain, 9);
	struct bytes padded = host_alloc(block.size + 100);

	memset(padded.at, 0, padded.size);
	memcpy(padded.at, block.at, block.size);
	for (size_t size = 0; size <= 3 * PAGE;
	     size += size < 300 || size > 3 * PAGE - 100 ? 1 : 37) {
		struct bytes out = host_alloc(size);

		doing("the first %zu bytes", size);
		plain.size = size;
		expect_bytes("LZ4_decompress_safe_partial",
			     decode(PARTIAL, size % 2 ? block : padded, out,
				    text),
			     out.at, plain);
		host_free(out.at);
	}
}

/* The output comes closest to the input where noise follows a long match. */
static void in_place(void)
{
	for (int turn = 0; turn < 300; turn++) {
		struct bytes plain = host_alloc(400 + roll(4 * PAGE)), block;
		size_t noisy = roll(plain.size - 300), at = 0;

		doing("%zu bytes that end in %zu of noise", plain.size, noisy);
		memcpy(plain.at, text.at, plain.size);
		memset(plain.at, 0, 300);
		at = plain.size - noisy;
		memcpy(plain.at + at, noise.at, noisy);
		/* Short matches, between literals of any length. */
		for (at += 20; turn % 2 && at + 40 < plain.size;
		     at += 5 + roll(600))
			memcpy(plain.at + at, plain.at + at - 20, 4 + roll(16));
		block = compress(plain, turn % 10 ? 0 : 9);
		expect_in_place(block, plain);
		host_free(block.at);
		host_free(plain.at);
	}
}

/*
 * The worst case: a match that is copied furthest past its end, and then the
 * literals whose length takes most room. Upstream's own copy goes too far.
 */
static void tight_in_place(void)
{
	for (int tail = 60; tail < 20000; tail += tail < 600 ? 7 : 255) {
		for (int match = 31; match <= 35; match++) {
			struct bytes plain = host_alloc(40 + match + tail),
				     block;

			doing("a match of %d bytes, then %d of noise", match,
			      tail);
			memcpy(plain.at, noise.at, 40);
			memcpy(plain.at + 40, noise.at, match);
			memcpy(plain.at + 40 + match, noise.at + 1000, tail);
			block = compress(plain, 0);
			expect_in_place(block, plain);
			host_free(block.at);
			host_free(plain.at);
		}
	}
}

/* A block for this decoder, which uses `history` if the decoder can. */
static struct bytes block_for(enum decoder decoder, struct bytes plain,
			      struct bytes history)
{
	if (decoder < DICTIONARY_APART)
		return compress(plain, 0);
	return next_block(new_stream(0, history), 0, plain);
}

/* A block does not say how long it is, so one that is cut may only come out
 * short. */
static void truncation(void)
{
	struct bytes history = copy_of(text.at, PAGE),
		     plain = { text.at + PAGE, 1500 };
	struct bytes out = host_alloc(plain.size);

	for (int decoder = 0; decoder < DECODERS; decoder++) {
		struct bytes block = block_for(decoder, plain, history);

		for (size_t size = 0; size < block.size; size++) {
			struct bytes cut = copy_of(block.at, size);
			int made;

			doing("%s, with %zu of %zu bytes",
			      decoder_names[decoder], size, block.size);
			made = decode(decoder, cut, out, history);
			if (made == plain.size ||
			    (made > 0 && memcmp(out.at, plain.at, made)))
				fault(decoder_names[decoder],
				      "accepts a truncated block");
			host_free(cut.at);
		}
	}
}

/* The input ends in noise, so that the last literals can overrun the room. */
static void small_output(void)
{
	struct bytes history = copy_of(text.at, PAGE),
		     plain = copy_of(text.at + PAGE, 1500);

	memcpy(plain.at + plain.size - 40, noise.at, 40);
	for (int decoder = 0; decoder < DECODERS; decoder++) {
		struct bytes block = block_for(decoder, plain, history);

		for (size_t size = 0; size < plain.size; size++) {
			struct bytes out = host_alloc(size);

			doing("%s, with room for %zu of %zu bytes",
			      decoder_names[decoder], size, plain.size);
			if (decode(decoder, block, out, history) >= 0 &&
			    decoder != PARTIAL)
				fault(decoder_names[decoder],
				      "accepts too little room");
			host_free(out.at);
		}
	}
}

/* A block has no checksum, so most damage only must not lead outside the
 * buffers. */
static void damage(void)
{
	static const u8 far_match[24] = { 0x10, 'a', 0xff, 0x7f, 0xf0, 3 };
	static const u8 long_literals[24] = { 0xf0, 0xff, 0xff, 0xff, 1 };
	static const u8 long_match[40] = { 0x1f, 'a',  1,    0,	   0xff,
					   0xff, 0xff, 0xff, 0xff, 0xff,
					   0,	 0xf0, 12 };
	struct bytes history = copy_of(text.at, PAGE),
		     plain = { text.at + PAGE, 1500 };
	struct bytes out = host_alloc(plain.size);

	for (int decoder = 0; decoder < DECODERS; decoder++) {
		struct bytes block = block_for(decoder, plain, history);
		const char *name = decoder_names[decoder];

		doing("%s", name);
		if (decode(decoder, copy_of(far_match, sizeof(far_match)), out,
			   history) >= 0)
			fault(name, "accepts a match from before its history");
		/* To stop early is what the partial decoder is for. */
		if (decode(decoder,
			   copy_of(long_literals, sizeof(long_literals)), out,
			   history) >= 0 &&
		    decoder != PARTIAL)
			fault(name,
			      "accepts more literals than the block holds");
		if (decode(decoder, copy_of(long_match, sizeof(long_match)),
			   out, history) >= 0 &&
		    decoder != PARTIAL)
			fault(name,
			      "accepts a match that is longer than the output");
		for (int turn = 0; turn < 1500; turn++) {
			struct bytes bad = copy_of(block.at, block.size);

			for (int hits = 1 + roll(3); hits; hits--)
				bad.at[roll(bad.size)] =
					turn % 3 ? roll(256) : 0xff;
			decode(decoder, bad, out, history);
			host_free(bad.at);
		}
	}
}

int main(int count, char **words)
{
	static const struct test_case cases[] = {
		CASE(assertions),   CASE(from_lz4),	  CASE(levels),
		CASE(edges),	    CASE(streams),	  CASE(filling),
		CASE(dictionaries), CASE(partial),	  CASE(in_place),
		CASE(image),	    CASE(truncation),	  CASE(damage),
		CASE(to_lz4),	    CASE(tight_in_place), CASE(small_output),
		CASE(ring),	    { NULL }
	};

	text = host_read("../text");
	noise = host_read("../noise");
	return run_case(cases, count, words);
}
