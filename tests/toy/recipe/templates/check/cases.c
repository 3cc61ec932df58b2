// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#include <linux/string.h>
#include <linux/toy.h>

#include "host.h"

static struct bytes text, packed;

static void round_trip(void)
{
	struct bytes again = host_alloc(text.size);

	if (toy_decompress(again.at, again.size, packed.at, packed.size) != text.size ||
	    memcmp(again.at, text.at, text.size))
		fault("toy_decompress", "does not give back the input");
}

static void no_room(void)
{
	struct bytes small = host_alloc(text.size - 1);

	if (toy_decompress(small.at, small.size, packed.at, packed.size) >= 0)
		fault("toy_decompress", "accepts a buffer that is too small");
}

int main(int count, char **words)
{
	static const struct test_case cases[] = { CASE(round_trip), CASE(no_room), { NULL } };

	text = host_read("../text");
	packed = host_alloc(TOY_bound(text.size));
	packed.size = toy_compress(packed.at, packed.size, text.at, text.size);
	return run_case(cases, count, words);
}
