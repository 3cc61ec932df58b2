// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#include <linux/highmem.h>
#include <linux/toy.h>

int toyfs_fill(struct page *page, const void *packed, size_t size);

int toyfs_fill(struct page *page, const void *packed, size_t size)
{
	char block[512];
	char *mapped;

	if (toy_decompress(block, 512, packed, size) != 512)
		return -1;

	mapped = kmap_local_page(page);
	memcpy(mapped, block, 512);
	kunmap_local(mapped);
	flush_dcache_page(page);
	return 0;
}
