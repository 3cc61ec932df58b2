// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause

#include "caller.h"

const char *const decoder_names[DECODERS] = {
	[WHOLE] = "LZ4_decompress_safe",
	[PARTIAL] = "LZ4_decompress_safe_partial",
	[DICTIONARY_APART] = "LZ4_decompress_safe_usingDict",
	[DICTIONARY_BEFORE] = "LZ4_decompress_safe_usingDict",
	[STREAM_APART] = "LZ4_decompress_safe_continue",
	[STREAM_BEFORE] = "LZ4_decompress_safe_continue",
};

struct bytes copy_of(const void *from, size_t size)
{
	struct bytes copy = host_alloc(size);

	if (size)
		memcpy(copy.at, from, size);
	return copy;
}

const char *compressor_of(int level)
{
	return level > 0 ? "LZ4_compress_HC" : "LZ4_compress_fast";
}

int compress_into(struct bytes plain, struct bytes room, int level)
{
	struct bytes work =
		host_alloc(level > 0 ? LZ4HC_MEM_COMPRESS : LZ4_MEM_COMPRESS);
	int size;

	if (level > 0)
		size = LZ4_compress_HC(plain.at, room.at, plain.size, room.size,
				       level, work.at);
	else if (level < 0)
		size = LZ4_compress_fast(plain.at, room.at, plain.size,
					 room.size, -level, work.at);
	else
		size = LZ4_compress_default(plain.at, room.at, plain.size,
					    room.size, work.at);
	host_free(work.at);
	return size;
}

struct bytes compress(struct bytes plain, int level)
{
	struct bytes room = host_alloc(LZ4_compressBound(plain.size)), block;
	int size = compress_into(plain, room, level);

	if (size <= 0)
		fault(compressor_of(level),
		      "fails with all the room it may need");
	block = copy_of(room.at, size);
	host_free(room.at);
	return block;
}

void expect_bytes(const char *function, int size, const void *got,
		  struct bytes wanted)
{
	if (size != wanted.size)
		fault(function, "returns %d for %zu bytes", size, wanted.size);
	if (memcmp(got, wanted.at, size))
		fault(function, "does not give back the input");
}

void expect_block(struct bytes block, struct bytes plain)
{
	struct bytes out = host_alloc(plain.size);
	int size = LZ4_decompress_safe(block.at, out.at, block.size, out.size);

	expect_bytes("LZ4_decompress_safe", size, out.at, plain);
	memset(out.at, 0x55, out.size);
	size = LZ4_decompress_fast(block.at, out.at, out.size);
	if (size != block.size)
		fault("LZ4_decompress_fast", "reads %d of %zu bytes", size,
		      block.size);
	expect_bytes("LZ4_decompress_fast", out.size, out.at, plain);
	host_free(out.at);
}

/* As erofs does, and the pre-boot stub with the other decoder. */
void expect_in_place(struct bytes block, struct bytes plain)
{
	struct bytes both = host_alloc(
		plain.size + LZ4_DECOMPRESS_INPLACE_MARGIN(block.size));
	u8 *tail = both.at + both.size - block.size;
	int size;

	memcpy(tail, block.at, block.size);
	size = LZ4_decompress_safe(tail, both.at, block.size, plain.size);
	expect_bytes("LZ4_decompress_safe", size, both.at, plain);
	memset(both.at, 0x55, both.size);
	memcpy(tail, block.at, block.size);
	size = LZ4_decompress_fast(tail, both.at, plain.size);
	expect_bytes("LZ4_decompress_fast",
		     size == block.size ? plain.size : -1, both.at, plain);
	host_free(both.at);
}

int decode(enum decoder decoder, struct bytes block, struct bytes room,
	   struct bytes history)
{
	struct bytes joined = { NULL, 0 };
	LZ4_streamDecode_t stream;
	u8 *out = room.at;
	int size;

	if (decoder == DICTIONARY_BEFORE || decoder == STREAM_BEFORE) {
		joined = host_alloc(history.size + room.size);
		history.at = memcpy(joined.at, history.at, history.size);
		out = joined.at + history.size;
	}
	if (decoder == WHOLE) {
		size = LZ4_decompress_safe(block.at, out, block.size,
					   room.size);
	} else if (decoder == PARTIAL) {
		size = LZ4_decompress_safe_partial(block.at, out, block.size,
						   room.size, room.size);
	} else if (decoder < STREAM_APART) {
		size = LZ4_decompress_safe_usingDict(block.at, out, block.size,
						     room.size, history.at,
						     history.size);
	} else {
		LZ4_setStreamDecode(&stream, history.at, history.size);
		size = LZ4_decompress_safe_continue(&stream, block.at, out,
						    block.size, room.size);
	}
	if (size > (int)room.size)
		fault(decoder_names[decoder],
		      "returns more than there is room for");
	if (joined.at && size > 0)
		memcpy(room.at, out, size);
	host_free(joined.at);
	return size;
}
