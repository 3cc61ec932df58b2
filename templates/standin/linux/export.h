/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_LINUX_EXPORT_H
#define STANDIN_LINUX_EXPORT_H

/* Like the real ones, these need the symbol to be declared. */
#define EXPORT_SYMBOL(name) extern __typeof__(name) name
#define EXPORT_SYMBOL_GPL(name) EXPORT_SYMBOL(name)

#endif
