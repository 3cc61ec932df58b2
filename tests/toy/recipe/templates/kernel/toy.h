/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef LINUX_TOY_H
#define LINUX_TOY_H

#include <linux/toy_lib.h>

/* These return the size of the output, or -1. */
long toy_compress(void *dst, size_t room, const void *src, size_t size);
long toy_decompress(void *dst, size_t room, const void *src, size_t size);

#endif
