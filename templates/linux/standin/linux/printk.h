/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_PRINTK_H
#define STANDIN_LINUX_PRINTK_H

#define pr_debug(...) ((void)0)

#endif
