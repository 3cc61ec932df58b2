// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/* Any bytes are decoded or refused, and the two decoders agree on the result. */

#include "caller.h"

#define ROOM (64 * 1024)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bytes frame = copy_of(data, size);
	struct bytes whole = host_alloc(ROOM), pieces = host_alloc(ROOM);
	size_t streamed = decompress_stream(frame, pieces, ROOM);

	whole.size = decompress(frame, whole, NO_DICTIONARY);
	/* The stream stops after one frame, and the other decoder does not. */
	if (zstd_find_frame_compressed_size(frame.at, size) == size &&
	    !zstd_is_error(whole.size) && !zstd_is_error(streamed))
		expect_bytes("zstd_decompress_stream", streamed, pieces.at, whole);
	host_free(pieces.at);
	host_free(whole.at);
	host_free(frame.at);
	return 0;
}
