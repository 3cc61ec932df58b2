// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/*
 * `write LEVEL FILE` packs the file "plain" into FILE, and `read 0 FILE` compares the two.
 * The status is 2 if the compressor wrote past its workspace.
 */
#include <linux/lz4.h>

#include "host.h"

int atoi(const char *text);

#define GUARD 100000

int main(int count, char **words)
{
	struct bytes plain = host_read("plain"), work = host_alloc(LZ4HC_MEM_COMPRESS + GUARD);
	struct bytes out = host_alloc(LZ4_compressBound(plain.size)), block;
	int level = atoi(words[2]);

	if (words[1][0] == 'w') {
		memset(work.at, 0x55, work.size);
		out.size = level ? LZ4_compress_HC(plain.at, out.at, plain.size, out.size, level, work.at) :
				   LZ4_compress_default(plain.at, out.at, plain.size, out.size, work.at);
		host_write(words[3], out);
		for (size_t at = LZ4HC_MEM_COMPRESS; at < work.size; at++)
			if (work.at[at] != 0x55)
				return 2;
		return !out.size;
	}
	block = host_read(words[3]);
	if (LZ4_decompress_safe(block.at, out.at, block.size, plain.size) != plain.size ||
	    memcmp(out.at, plain.at, plain.size))
		return 1;
	memset(out.at, 0, out.size);
	return LZ4_decompress_fast(block.at, out.at, plain.size) != block.size ||
	       memcmp(out.at, plain.at, plain.size);
}
