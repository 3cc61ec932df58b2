/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_BUG_H
#define STANDIN_LINUX_BUG_H

#include <linux/compiler.h>

/* Whoever links against these headers supplies it. */
void standin_warn(const char *file, int line);

#define WARN_ON(test) ((test) ? (standin_warn(__FILE__, __LINE__), 1) : 0)

#endif
