/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * Takes the place of upstream's xxhash.h in the proof. These are the only names
 * known to mean the same in the kernel, whatever a rule says. The behaviour
 * stage tests that with checksums from the zstd program.
 */
#include <linux/xxhash.h>

#define XXH64 xxh64
#define XXH64_state_t struct xxh64_state
#define XXH64_reset xxh64_reset
#define XXH64_update xxh64_update
#define XXH64_digest xxh64_digest
