// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/* All that vmlinux needs to link. It never runs. */
#include <linux/string.h>

void _start(void);

void _start(void)
{
}

void *memset(void *to, int byte, size_t size)
{
	volatile char *at = to;

	while (size--)
		*at++ = byte;
	return to;
}
