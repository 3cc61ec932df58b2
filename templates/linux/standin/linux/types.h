/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_TYPES_H
#define STANDIN_LINUX_TYPES_H

#include <linux/stddef.h>

typedef unsigned char u8, uint8_t;
typedef signed char s8, int8_t;
typedef unsigned short u16, uint16_t;
typedef short s16, int16_t;
typedef unsigned int u32, uint32_t;
typedef int s32, int32_t;
typedef unsigned long long u64, uint64_t;
typedef long long s64, int64_t;

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t, ssize_t;
typedef unsigned long uintptr_t;
typedef long intptr_t;
typedef _Bool bool;

#endif
