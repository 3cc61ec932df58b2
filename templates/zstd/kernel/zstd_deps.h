/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * Stands in for upstream's zstd_deps.h, its one door to libc. A source file
 * defines ZSTD_DEPS_NEED_* for the parts that it wants and includes this
 * again, so each part has a guard of its own.
 */

#ifndef ZSTD_DEPS_COMMON
#define ZSTD_DEPS_COMMON

#include <linux/limits.h>
#include <linux/stddef.h>
#include <linux/types.h>

/* The built-ins are inlined even where the build is -ffreestanding. */
#define ZSTD_memcpy(to, from, size) __builtin_memcpy(to, from, size)
#define ZSTD_memmove(to, from, size) __builtin_memmove(to, from, size)
#define ZSTD_memset(to, byte, size) __builtin_memset(to, byte, size)

#endif

#if defined(ZSTD_DEPS_NEED_MALLOC) && !defined(ZSTD_DEPS_MALLOC)
#define ZSTD_DEPS_MALLOC

/* There is no default heap: callers bring a workspace or an allocator. */
static inline void *ZSTD_malloc(size_t size)
{
	return NULL;
}

static inline void *ZSTD_calloc(size_t count, size_t size)
{
	return NULL;
}

static inline void ZSTD_free(void *memory)
{
}

#endif

#if defined(ZSTD_DEPS_NEED_MATH64) && !defined(ZSTD_DEPS_MATH64)
#define ZSTD_DEPS_MATH64

#include <linux/math64.h>

/* A 32-bit kernel has no 64-bit division operator. */
#define ZSTD_div64(dividend, divisor) div_u64(dividend, divisor)

#endif

#if defined(ZSTD_DEPS_NEED_ASSERT) && !defined(ZSTD_DEPS_ASSERT)
#define ZSTD_DEPS_ASSERT

#include <linux/bug.h>

/* Wanted from DEBUGLEVEL 1. WARN_ON() takes the opposite sense. */
#define assert(holds) ((void)WARN_ON(!(holds)))

#endif

#if defined(ZSTD_DEPS_NEED_IO) && !defined(ZSTD_DEPS_IO)
#define ZSTD_DEPS_IO

#include <linux/printk.h>

/* Wanted from DEBUGLEVEL 2. */
#define ZSTD_DEBUG_PRINT(...) pr_debug(__VA_ARGS__)

#endif

#if defined(ZSTD_DEPS_NEED_STDINT) && !defined(ZSTD_DEPS_STDINT)
#define ZSTD_DEPS_STDINT

#if !KERNEL_HAS_INTPTR_T
typedef long intptr_t;
#endif

#endif
