/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_KERNEL_H
#define STANDIN_LINUX_KERNEL_H

#include <linux/bug.h>
#include <linux/limits.h>
#include <linux/printk.h>
#include <linux/string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#endif
