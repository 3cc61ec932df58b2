/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_COMPILER_H
#define STANDIN_LINUX_COMPILER_H

#define fallthrough __attribute__((__fallthrough__))
#define likely(test) __builtin_expect(!!(test), 1)
#define unlikely(test) __builtin_expect(!!(test), 0)

/* As in the kernel, an unused inline function draws no warning. */
#define inline inline __attribute__((__gnu_inline__, __unused__))
#define __inline__ inline
#define noinline __attribute__((__noinline__))
#define __maybe_unused __attribute__((__unused__))

#endif
