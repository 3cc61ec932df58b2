// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/* What a kernel would supply at run time. XXH64 follows its specification. */

#include <linux/unaligned.h>
#include <linux/xxhash.h>

#define STRIPE 32

static const u64 prime[] = {
	0,
	0x9e3779b185ebca87,
	0xc2b2ae3d27d4eb4f,
	0x165667b19e3779f9,
	0x85ebca77c2b2ae63,
	0x27d4eb2f165667c5,
};

struct hasher {
	u64 lanes[4];
	u64 seed;
	u64 length;
	u8 waiting[STRIPE];
};

_Static_assert(sizeof(struct hasher) <= sizeof(struct xxh64_state), "fits");

static u64 rotated(u64 value, int bits)
{
	return value << bits | value >> (64 - bits);
}

static u64 mixed(u64 lane, u64 word)
{
	return rotated(lane + word * prime[2], 31) * prime[1];
}

static void absorb(struct hasher *hasher, const u8 *stripe)
{
	for (int i = 0; i < 4; i++)
		hasher->lanes[i] = mixed(hasher->lanes[i],
					 get_unaligned_le64(stripe + 8 * i));
}

void xxh64_reset(struct xxh64_state *state, u64 seed)
{
	*(struct hasher *)state = (struct hasher){
		.lanes = { seed + prime[1] + prime[2], seed + prime[2], seed,
			   seed - prime[1] },
		.seed = seed,
	};
}

int xxh64_update(struct xxh64_state *state, const void *input, size_t length)
{
	struct hasher *hasher = (struct hasher *)state;
	const u8 *next = input;

	while (length) {
		size_t held = hasher->length % STRIPE;
		size_t taken = held || length < STRIPE ? 1 : STRIPE;

		if (taken == STRIPE) {
			absorb(hasher, next);
		} else {
			hasher->waiting[held] = *next;
			if (held == STRIPE - 1)
				absorb(hasher, hasher->waiting);
		}
		hasher->length += taken;
		next += taken;
		length -= taken;
	}
	return 0;
}

u64 xxh64_digest(const struct xxh64_state *state)
{
	static const int turns[] = { 1, 7, 12, 18 };
	const struct hasher *hasher = (const struct hasher *)state;
	const u8 *next = hasher->waiting;
	size_t left = hasher->length % STRIPE;
	u64 sum = hasher->seed + prime[5];

	if (hasher->length >= STRIPE) {
		sum = 0;
		for (int i = 0; i < 4; i++)
			sum += rotated(hasher->lanes[i], turns[i]);
		for (int i = 0; i < 4; i++)
			sum = (sum ^ mixed(0, hasher->lanes[i])) * prime[1] +
			      prime[4];
	}
	sum += hasher->length;
	for (; left >= 8; left -= 8, next += 8) {
		sum ^= mixed(0, get_unaligned_le64(next));
		sum = rotated(sum, 27) * prime[1] + prime[4];
	}
	for (; left >= 4; left -= 4, next += 4) {
		sum ^= get_unaligned_le32(next) * prime[1];
		sum = rotated(sum, 23) * prime[2] + prime[3];
	}
	for (; left; left--, next++)
		sum = rotated(sum ^ *next * prime[5], 11) * prime[1];
	sum = (sum ^ sum >> 33) * prime[2];
	sum = (sum ^ sum >> 29) * prime[3];
	return sum ^ sum >> 32;
}

u64 xxh64(const void *input, size_t length, u64 seed)
{
	struct xxh64_state state;

	xxh64_reset(&state, seed);
	xxh64_update(&state, input, length);
	return xxh64_digest(&state);
}
