/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_MODULE_H
#define STANDIN_LINUX_MODULE_H

#include <linux/export.h>

#define MODULE_LICENSE(text) _Static_assert(1, text)
#define MODULE_DESCRIPTION(text) _Static_assert(1, text)

#endif
