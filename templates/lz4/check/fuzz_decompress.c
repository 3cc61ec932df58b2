// SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause
/* Any bytes are decoded or refused, by each decoder that is told where they
 * end. */

#include "caller.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bytes block, history, out;

	if (size < LEGACY_HEADER)
		return 0;
	block = copy_of(data + LEGACY_HEADER, size - LEGACY_HEADER);
	history = copy_of(data, size);
	out = host_alloc(data[0] | (data[1] & 0x3f) << 8);
	for (int decoder = 0; decoder < DECODERS; decoder++)
		decode(decoder, block, out, history);
	host_free(out.at);
	host_free(history.at);
	host_free(block.at);
	return 0;
}
