// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#include <linux/toy.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	u8 out[256];

	toy_decompress(out, sizeof(out), data, size);
	return 0;
}
