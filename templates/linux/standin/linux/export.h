/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_EXPORT_H
#define STANDIN_LINUX_EXPORT_H

#ifdef __DISABLE_EXPORTS
#define EXPORT_SYMBOL(name) _Static_assert(1, #name)
#else
/* Like the real one, it needs a declaration and leaves a mark in the object. */
#define EXPORT_SYMBOL(name) \
	const void *const __ksymtab_##name = (const void *)&name
#endif

#define EXPORT_SYMBOL_GPL(name) EXPORT_SYMBOL(name)

#endif
