// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/* `freeze bench` builds this for zlib. */
const int bitrev_unused;
