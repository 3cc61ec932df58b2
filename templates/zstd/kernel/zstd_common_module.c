// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/*
 * Copyright (c) The freeze contributors.
 *
 * What zstd_compress and zstd_decompress take from the code that they share.
 * These exports are not for other callers, and each import recomputes them.
 */

#include <linux/module.h>

#include "common/zstd_internal.h"

MODULE_DESCRIPTION("Zstandard code shared by compression and decompression");
MODULE_LICENSE("Dual BSD/GPL");
