/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
#ifndef LINUX_HIGHMEM_H
#define LINUX_HIGHMEM_H

#include <linux/string.h>

#define PAGE_SIZE 4096UL

struct page;

void *kmap_local_page(struct page *page);
void kunmap_local(const void *address);
void flush_dcache_page(struct page *page);

static inline void memcpy_to_page(struct page *page, size_t offset, const char *from, size_t len)
{
	char *start = kmap_local_page(page);

	memcpy(start + offset, from, len);
	flush_dcache_page(page);
	kunmap_local(start);
}

#endif
