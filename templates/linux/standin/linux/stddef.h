/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_STDDEF_H
#define STANDIN_LINUX_STDDEF_H

#include <linux/compiler.h>

#define NULL ((void *)0)
#define offsetof(type, member) __builtin_offsetof(type, member)

enum {
	false,
	true
};

#endif
