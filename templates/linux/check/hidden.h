/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/* The pre-boot stub has no dynamic linker, so every symbol binds locally. */
#pragma GCC visibility push(hidden)
