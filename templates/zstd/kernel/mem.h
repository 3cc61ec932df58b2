/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * Stands in for upstream's mem.h: its integer types and its accessors for
 * unaligned memory, in terms of the kernel's.
 */

#ifndef MEM_H_MODULE
#define MEM_H_MODULE

#include <linux/compiler.h>
#include <linux/swab.h>
#include <linux/types.h>
#include <linux/unaligned.h>

#include "compiler.h"
#include "debug.h"
#include "zstd_deps.h"

#define MEM_STATIC static inline

typedef u8 BYTE;
typedef u8 U8;
typedef s8 S8;
typedef u16 U16;
typedef s16 S16;
typedef u32 U32;
typedef s32 S32;
typedef u64 U64;
typedef s64 S64;

MEM_STATIC unsigned int MEM_32bits(void)
{
	return sizeof(size_t) == sizeof(U32);
}

MEM_STATIC unsigned int MEM_64bits(void)
{
	return sizeof(size_t) == sizeof(U64);
}

MEM_STATIC unsigned int MEM_isLittleEndian(void)
{
	return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
}

MEM_STATIC U16 MEM_read16(const void *from)
{
	return get_unaligned((const U16 *)from);
}

MEM_STATIC void MEM_write16(void *to, U16 value)
{
	put_unaligned(value, (U16 *)to);
}

MEM_STATIC U32 MEM_read32(const void *from)
{
	return get_unaligned((const U32 *)from);
}

MEM_STATIC void MEM_write32(void *to, U32 value)
{
	put_unaligned(value, (U32 *)to);
}

MEM_STATIC U64 MEM_read64(const void *from)
{
	return get_unaligned((const U64 *)from);
}

MEM_STATIC void MEM_write64(void *to, U64 value)
{
	put_unaligned(value, (U64 *)to);
}

MEM_STATIC size_t MEM_readST(const void *from)
{
	return get_unaligned((const size_t *)from);
}

MEM_STATIC U16 MEM_readLE16(const void *from)
{
	return get_unaligned_le16(from);
}

MEM_STATIC void MEM_writeLE16(void *to, U16 value)
{
	put_unaligned_le16(value, to);
}

MEM_STATIC U32 MEM_readLE32(const void *from)
{
	return get_unaligned_le32(from);
}

MEM_STATIC void MEM_writeLE32(void *to, U32 value)
{
	put_unaligned_le32(value, to);
}

MEM_STATIC U64 MEM_readLE64(const void *from)
{
	return get_unaligned_le64(from);
}

MEM_STATIC void MEM_writeLE64(void *to, U64 value)
{
	put_unaligned_le64(value, to);
}

MEM_STATIC size_t MEM_readLEST(const void *from)
{
	return MEM_64bits() ? (size_t)MEM_readLE64(from) : MEM_readLE32(from);
}

MEM_STATIC void MEM_writeLEST(void *to, size_t value)
{
	if (MEM_64bits())
		MEM_writeLE64(to, value);
	else
		MEM_writeLE32(to, (U32)value);
}

MEM_STATIC U32 MEM_readBE32(const void *from)
{
	return get_unaligned_be32(from);
}

MEM_STATIC void MEM_writeBE32(void *to, U32 value)
{
	put_unaligned_be32(value, to);
}

MEM_STATIC U64 MEM_readBE64(const void *from)
{
	return get_unaligned_be64(from);
}

MEM_STATIC void MEM_writeBE64(void *to, U64 value)
{
	put_unaligned_be64(value, to);
}

MEM_STATIC size_t MEM_readBEST(const void *from)
{
	return MEM_64bits() ? (size_t)MEM_readBE64(from) : MEM_readBE32(from);
}

MEM_STATIC void MEM_writeBEST(void *to, size_t value)
{
	if (MEM_64bits())
		MEM_writeBE64(to, value);
	else
		MEM_writeBE32(to, (U32)value);
}

MEM_STATIC U32 MEM_readLE24(const void *from)
{
	const BYTE *bytes = from;

	return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

MEM_STATIC void MEM_writeLE24(void *to, U32 value)
{
	BYTE *bytes = to;

	bytes[0] = (BYTE)value;
	bytes[1] = (BYTE)(value >> 8);
	bytes[2] = (BYTE)(value >> 16);
}

MEM_STATIC U32 MEM_swap32(U32 value)
{
	return swab32(value);
}

MEM_STATIC U64 MEM_swap64(U64 value)
{
	return swab64(value);
}

MEM_STATIC size_t MEM_swapST(size_t value)
{
	return MEM_64bits() ? (size_t)swab64(value) : swab32((U32)value);
}

#endif /* MEM_H_MODULE */
