/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_MATH64_H
#define STANDIN_LINUX_MATH64_H

#include <linux/types.h>

/* Inline, as in the kernel. Long division needs no helper on 32-bit. */
static inline u64 div_u64(u64 dividend, u32 divisor)
{
	u64 rest = 0;

	for (int bit = 0; bit < 64; bit++) {
		rest = rest << 1 | dividend >> 63;
		dividend <<= 1;
		if (rest >= divisor) {
			rest -= divisor;
			dividend |= 1;
		}
	}
	return dividend;
}

#endif
