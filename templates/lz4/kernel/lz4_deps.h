/* SPDX-License-Identifier: GPL-2.0+ OR BSD-2-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * Each module includes this and then upstream's sources. Their functions are
 * all static, so a module holds only those that its wrappers reach. A name of
 * upstream's that <linux/lz4.h> also has ends in _impl there.
 *
 * The kernel's headers all come first, as upstream's macros have short names.
 */

#ifndef LZ4_DEPS_H
#define LZ4_DEPS_H

#include <linux/build_bug.h>
#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/limits.h>
#include <linux/lz4.h>
#include <linux/module.h>
#include <linux/string.h>
#include <linux/types.h>

/* Upstream has its own spelling of each. */
#undef LZ4_COMPRESSBOUND
#undef LZ4_DECOMPRESS_INPLACE_MARGIN
#undef LZ4_HASHLOG
#undef LZ4_HASHTABLESIZE
#undef LZ4_HASH_SIZE_U32
#undef LZ4HC_HASH_LOG
#undef LZ4HC_HASHTABLESIZE
#undef LZ4HC_HASH_MASK
#undef LZ4HC_DICTIONARY_LOGSIZE
#undef LZ4HC_MAXD
#undef LZ4HC_MAXD_MASK
#undef MIN
#undef MAX

/*
 * Under -std=gnu89, upstream takes the compiler for one that cannot inline. It
 * also tests UINT_MAX with #if, where the kernel's ~0U has 64 bits.
 */
#define LZ4_FORCE_INLINE static inline __attribute__((__always_inline__))
#undef UINT_MAX
#define UINT_MAX 0xffffffffU

/* Older kernels ask for this warning, and upstream does not heed it. */
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"

/* The built-in is inlined even where the build is -ffreestanding. */
#define LZ4_memset(to, byte, size) __builtin_memset(to, byte, size)

#ifdef LZ4_ASSERTIONS
#include <linux/bug.h>
#define assert(holds) ((void)WARN_ON(!(holds)))
#endif

/* There is no heap. No wrapper reaches a function that would call these. */
static __maybe_unused void *LZ4_malloc(size_t size)
{
	return NULL;
}

static __maybe_unused void *LZ4_calloc(size_t count, size_t size)
{
	return NULL;
}

static __maybe_unused void LZ4_free(void *memory)
{
}

/* Callers size their memory by @size or @type, and it is used as @state. */
#define LZ4_ASSERT_HOLDS(size, type, state)            \
	static_assert(sizeof(state) <= (size) &&       \
		      sizeof(state) <= sizeof(type) && \
		      __alignof__(state) <= __alignof__(type))

#endif
