/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Copyright (c) The freeze contributors.
 *
 * The whole decompressor as one unit, for the pre-boot stub, which cannot link
 * against lib/zstd. Each import recomputes the list.
 */
