#include <linux/highmem.h>

struct header {
	u32 magic;
	char name[12];
};

typedef struct {
	u16 id;
} tag_t;

/* expect: memzero_page(page, 0, 64) */
void zero_as_character(struct page *page)
{
	char *p;

	p = kmap(page);
	memset(p, '\0', 64);
	kunmap(page);
}

/* expect: memzero_page(page, 8, 64) */
void cast_before_offset(struct page *page)
{
	u64 *p;

	p = kmap_local_page(page);
	memset((u8 *)p + 8, 0, 64);
	kunmap_local(p);
}

/* expect: memzero_page(page, 8, 64) */
void cast_after_offset(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset((void *)(p + 8), 0, 64);
	kunmap_local(p);
}

/* expect: memzero_page(page, 0, 64) */
void wide_pointer_without_offset(struct page *page)
{
	u32 *p = NULL;

	p = (u32 *)kmap_atomic(page);
	memset(p, 0, 64);
	kunmap_atomic(p);
}

/* expect: memzero_page(page, off + 4, 64) */
void offset_in_the_assignment(struct page *page, u8 off)
{
	char *p;

	p = kmap_local_page(page) + off;
	memset(p + 4, 0, 64);
	kunmap_local(p);
}

/* expect: memzero_page(page, a + b + 1, 64) */
void three_offsets(struct page *page, u8 a, u8 b)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + a + b + 1, 0, 64);
	kunmap_local(p);
}

/* expect: memzero_page(page, a << 2, 64) */
void index_is_an_expression(struct page *page, u8 a)
{
	char *p;

	p = kmap_local_page(page);
	memset(&p[a << 2], 0, 64);
	kunmap_local(p);
}

/* expect: memzero_page(page, 0, 64) */
void no_temporary_fill(struct page *page)
{
	memset(kmap(page), 0, 64);
	kunmap(page);
}

/* expect: memcpy_to_page(page, 0, (const char *)hdr, sizeof(*hdr)) */
void struct_source(struct page *page, const struct header *hdr)
{
	char *p;

	p = kmap_local_page(page);
	memcpy(p, hdr, sizeof(*hdr));
	kunmap_local(p);
}

/* expect: memcpy_to_page(page, 0, hdr->name, sizeof(hdr->name)) */
void array_member(struct page *page, const struct header *hdr)
{
	char *p;

	p = kmap_local_page(page);
	memcpy(p, hdr->name, sizeof(hdr->name));
	kunmap_local(p);
}

/* expect: memcpy_from_page((char *)&hdr->magic, page, 0, 4) */
void address_of_member(struct page *page, struct header *hdr)
{
	char *p;

	p = kmap_atomic(page);
	memcpy(&hdr->magic, p, 4);
	kunmap_atomic(p);
}

/* expect: memcpy_from_page((char *)(words + 2), page, 0, 16) */
void cast_keeps_the_scale(struct page *page, u32 *words)
{
	char *p;

	p = kmap_local_page(page);
	memcpy(words + 2, p, 16);
	kunmap_local(p);
}

/* expect: memcpy_from_page((char *)tag, page, 0, sizeof(tag_t)) */
void size_of_typedef(struct page *page, tag_t *tag)
{
	char *p;

	p = kmap_local_page(page);
	memcpy(tag, p, sizeof(tag_t));
	kunmap_local(p);
}

/* expect: memcpy_to_page(page, 0, "magic", sizeof("magic")) */
void string_source(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memcpy(p, "magic", sizeof("magic"));
	kunmap_local(p);
}

/* expect: memcpy_from_page(dst, page, 0, 64) */
void flush_before_reading(struct page *page, void *dst)
{
	char *p;

	p = kmap_atomic(page);
	flush_dcache_page(page);
	memcpy(dst, p, 64);
	kunmap_atomic(p);
}

/* expect: memzero_page(page, 0, 64) */
void flush_of_another_page(struct page *page, struct page *other)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	flush_dcache_page(other);
}

/* expect: memzero_page(page, 0, 64) */
void flush_follows_another_write(struct page *page, struct page *other)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	memset_page(page, 64, 1, 64);
	flush_dcache_page(page);
}

/* expect: memzero_page(page, 0, 64) */
void flush_is_a_target(struct page *page, bool skip)
{
	char *p;

	memset_page(page, 64, 1, 64);
	if (skip)
		goto out;
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
out:
	flush_dcache_page(page);
}

/* expect: memzero_page(page, 0, len) */
void work_in_between(struct page *page, size_t len, u32 *count)
{
	char *p;

	p = kmap(page);
	len &= 63;
	memset(p, 0, len);
	++*count;
	kunmap(page);
}

/* expect: memzero_page(page, 0, 64) */
void label_before(struct page *page, bool skip)
{
	char *p;

	if (skip)
		goto out;
	memset_page(page, 64, 1, 64);
out:
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* expect: memzero_page(page, 0, 64) */
void whole_site_under_ifdef(struct page *page)
{
	char *p;

#ifndef CONFIG_NEVER
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
#endif
}

/* expect: memzero_page(page, 0, 64) */
void pointer_serves_twice(struct page *page, struct page *other)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);

	p = kmap_local_page(other);
	memset(p, 2, 8);
	kunmap_local(p);
}

/* expect: memzero_page(page, 0, 64) */
void pointer_is_shadowed(struct page *page, u32 *out)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	{
		int p = 1;

		*out = p;
	}
}

/* expect: memzero_page(page, 0, 64) */
void one_of_several_declarators(struct page *page, char *out)
{
	char a = 1, *p, *b = out;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	*out = a + *b;
}

/* expect: memcpy_page(page, 0, from, 0, PAGE_SIZE) */
void atomic_pair(struct page *page, struct page *from)
{
	const char *s = kmap_atomic(from);
	char *d = kmap_atomic(page);

	memcpy(d, s, PAGE_SIZE);
	flush_dcache_page(page);
	kunmap_atomic(d);
	kunmap_atomic(s);
}

/* expect: memcpy_page(page, 8, from, 0, 16) */
void pair_in_one_declaration(struct page *page, struct page *from)
{
	char *d = kmap_local_page(page), *s = kmap_local_page(from);

	memcpy(d + 8, s, 16);
	kunmap_local(s);
	kunmap_local(d);
}

/* expect: memcpy_page(page, 0, from, 8, 16) */
void pair_without_temporaries(struct page *page, struct page *from)
{
	memcpy(kmap(page), kmap(from) + 8, 16);
	kunmap(from);
	kunmap(page);
}
