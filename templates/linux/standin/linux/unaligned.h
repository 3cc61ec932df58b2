/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_UNALIGNED_H
#define STANDIN_LINUX_UNALIGNED_H

#include <linux/string.h>
#include <linux/swab.h>

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define __LITTLE_ENDIAN 1234
#define STANDIN_le(bits, value) (value)
#define STANDIN_be(bits, value) swab##bits(value)
#else
#define __BIG_ENDIAN 4321
#define STANDIN_le(bits, value) swab##bits(value)
#define STANDIN_be(bits, value) (value)
#endif

/* The comma drops the const from the pointer's type. */
#define get_unaligned(from)                                     \
	({                                                      \
		__typeof__((void)0, *(from)) loaded;            \
		__builtin_memcpy(&loaded, (const void *)(from), \
				 sizeof(loaded));               \
		loaded;                                         \
	})

#define put_unaligned(value, to)                                               \
	({                                                                     \
		__typeof__(*(to)) stored = (value);                            \
		(void)__builtin_memcpy((void *)(to), &stored, sizeof(stored)); \
	})

#define STANDIN_ACCESSORS(order, bits)                                        \
	static inline u##bits get_unaligned_##order##bits(const void *from)   \
	{                                                                     \
		return STANDIN_##order(bits,                                  \
				       get_unaligned((const u##bits *)from)); \
	}                                                                     \
	static inline void put_unaligned_##order##bits(u##bits value,         \
						       void *to)              \
	{                                                                     \
		put_unaligned(STANDIN_##order(bits, value), (u##bits *)to);   \
	}

STANDIN_ACCESSORS(le, 16)
STANDIN_ACCESSORS(le, 32)
STANDIN_ACCESSORS(le, 64)
STANDIN_ACCESSORS(be, 16)
STANDIN_ACCESSORS(be, 32)
STANDIN_ACCESSORS(be, 64)

#endif
