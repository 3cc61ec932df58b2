#include <linux/highmem.h>

/* expect: memcpy_to_folio(folio, 0, src, 64) */
void store(struct folio *folio, const void *src)
{
	char *p;

	p = kmap_local_folio(folio, 0);
	memcpy(p, src, 64);
	kunmap_local(p);
	flush_dcache_folio(folio);
}

/* expect: memcpy_from_folio(dst, folio, off + 8, 64) */
void two_offsets(struct folio *folio, char *dst, u8 off)
{
	char *p;

	p = kmap_local_folio(folio, off);
	memcpy(dst, p + 8, 64);
	kunmap_local(p);
}

/* expect: memcpy_from_folio((char *)dst, folio, 16, sizeof(*dst)) */
void word(struct folio *folio, u64 *dst)
{
	char *p;

	p = kmap_local_folio(folio, 0);
	memcpy(dst, p + 16, sizeof(*dst));
	kunmap_local(p);
}

/* expect: memcpy_to_folio(folio, off, src, len) */
void guarded_by_size(struct folio *folio, const char *src, size_t off, size_t len)
{
	char *p;

	if (off >= folio_size(folio) || len > folio_size(folio) - off)
		return;
	p = kmap_local_folio(folio, off);
	memcpy(p, src, len);
	kunmap_local(p);
}

/* expect: memcpy_from_folio(dst, folio, off, len) */
void rest_of_the_folio(struct folio *folio, char *dst, loff_t pos, size_t len)
{
	size_t off = offset_in_folio(folio, pos);
	char *p;

	len = min(len, folio_size(folio) - off);
	p = kmap_local_folio(folio, off);
	memcpy(dst, p, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void anywhere(struct folio *folio, char *dst, size_t off)
{
	char *p;

	p = kmap_local_folio(folio, off);
	memcpy(dst, p, 64);
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_another(struct folio *folio, struct folio *other, char *dst)
{
	char *p;

	p = kmap_local_folio(folio, 0);
	memcpy(dst, p, folio_size(other));
	kunmap_local(p);
}

/* keep: bound not shown */
void size_is_stale(struct folio *folio, struct folio *other, char *dst)
{
	size_t len = folio_size(folio);
	char *p;

	folio = other;
	p = kmap_local_folio(folio, 0);
	memcpy(dst, p, len);
	kunmap_local(p);
}

/* keep: may change */
void offset_changes(struct folio *folio, char *dst, u8 off)
{
	char *p;

	p = kmap_local_folio(folio, off);
	off = 0;
	memcpy(dst, p, 8);
	kunmap_local(p);
}

/* keep: only a copy between a folio and a buffer */
void fill(struct folio *folio)
{
	char *p;

	p = kmap_local_folio(folio, 0);
	memset(p, 0, 64);
	kunmap_local(p);
}
