// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#include <linux/module.h>
#include <linux/toy.h>

long toy_compress(void *dst, size_t room, const void *src, size_t size)
{
	return TOY_pack(dst, room, src, size);
}
EXPORT_SYMBOL(toy_compress);

long toy_decompress(void *dst, size_t room, const void *src, size_t size)
{
	return TOY_unpack(dst, room, src, size);
}
EXPORT_SYMBOL(toy_decompress);

MODULE_DESCRIPTION("A run-length coder");
MODULE_LICENSE("Dual BSD/GPL");
