// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/* Any bytes must come back. The first chooses the level. */

#include "caller.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bytes plain, block;

	if (!size)
		return 0;
	plain = copy_of(data + 1, size - 1);
	block = compress(plain, data[0] % (LZ4HC_MAX_CLEVEL + 9) - 8);
	expect_block(block, plain);
	if (block.size < plain.size)
		expect_in_place(block, plain);
	host_free(block.at);
	host_free(plain.at);
	return 0;
}
