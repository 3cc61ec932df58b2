/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef STANDIN_ASM_UNALIGNED_H
#define STANDIN_ASM_UNALIGNED_H

#include <linux/unaligned.h>

#endif
