/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_LIMITS_H
#define STANDIN_LINUX_LIMITS_H

#include <linux/types.h>

#define SHRT_MAX __SHRT_MAX__
#define USHRT_MAX 0xffff
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX __LONG_MAX__
#define ULONG_MAX (LONG_MAX * 2UL + 1)
#define LLONG_MAX __LONG_LONG_MAX__
#define ULLONG_MAX 0xffffffffffffffffULL
#define SIZE_MAX __SIZE_MAX__

#endif
