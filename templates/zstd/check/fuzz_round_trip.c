// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/* Any bytes must come back. The first two choose the level and the manner. */

#include "caller.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bytes plain, frame, dictionary = NO_DICTIONARY;
	zstd_parameters parameters;
	int level, manner;

	if (size < 2)
		return 0;
	level = data[0] % (zstd_max_clevel() + 6) - 5;
	manner = data[1];
	plain = copy_of(data + 2, size - 2);
	parameters = zstd_get_params(level, size);
	parameters.fParams.checksumFlag = manner & 1;
	if (manner & 2)
		parameters.cParams.windowLog = ZSTD_WINDOWLOG_MIN;
	/* Only a first byte of 0x37 could pass for a trained dictionary. */
	if (manner & 4 && plain.size >= 16 && plain.at[0] != 0x37) {
		dictionary = copy_of(plain.at, plain.size / 2);
		frame = compress_with(plain, level, dictionary);
	} else if (manner & 8) {
		frame = compress_stream(plain, parameters,
					manner & 16 ? plain.size : 0);
	} else {
		frame = compress(plain, parameters);
	}
	if (manner & 32 && !dictionary.at)
		expect_stream(frame, plain);
	else
		expect_frame(frame, plain, dictionary);
	host_free(dictionary.at);
	host_free(frame.at);
	host_free(plain.at);
	return 0;
}
