#include <linux/highmem.h>

#define SLOT_SHIFT 6
#define SLOT_SIZE (1 << SLOT_SHIFT)
#define SLOT(n) (((n) & 63) * SLOT_SIZE)

enum { TRAILER = 32 };

typedef u8 tiny_t;

struct request {
	u32 len;
	u8 small;
};

struct record {
	u64 key;
	union {
		u16 half[3];
		u8 name[SLOT_SIZE];
	};
	u8 rest[];
};

/* expect: memset_page(page, 0, 1, PAGE_SIZE) */
void whole_page(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, PAGE_SIZE);
	kunmap_local(p);
}

/* expect: memset_page(page, 4095, 1, 1) */
void last_byte(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + 4095, 1, 1);
	kunmap_local(p);
}

/* expect: memset_page(page, PAGE_SIZE - TRAILER, 1, TRAILER) */
void tail_constant(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + PAGE_SIZE - TRAILER, 1, TRAILER);
	kunmap_local(p);
}

/* expect: memset_page(page, PAGE_SIZE / 2, 1, PAGE_SIZE >> 1) */
void half_page(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + PAGE_SIZE / 2, 1, PAGE_SIZE >> 1);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void guard_reversed(struct page *page, size_t off, size_t len)
{
	char *p;

	if (len > PAGE_SIZE - off || off > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void guard_in_two_steps(struct page *page, size_t off, size_t len)
{
	char *p;

	if (unlikely(off >= PAGE_SIZE))
		return;
	if (WARN_ON_ONCE(len > PAGE_SIZE - off))
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void guard_encloses(struct page *page, size_t off, size_t len)
{
	char *p;

	if (len <= PAGE_SIZE && off <= PAGE_SIZE - len) {
		p = kmap_local_page(page);
		memset(p + off, 1, len);
		kunmap_local(p);
	}
}

/* expect: memset_page(page, off, 1, len) */
void guard_in_else(struct page *page, size_t off, size_t len)
{
	char *p;

	if (!(off < 100 && len < 100)) {
		return;
	} else {
		p = kmap_local_page(page);
		memset(p + off, 1, len);
		kunmap_local(p);
	}
}

/* expect: memset_page(page, off, 1, len) */
void guard_sum_of_shorts(struct page *page, u16 off, u16 len)
{
	char *p;

	if (off + len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void guard_sum_widened(struct page *page, u32 off, u32 len)
{
	char *p;

	if ((u64)off + len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void guard_bug_on(struct page *page, size_t len)
{
	char *p;

	BUG_ON(len > PAGE_SIZE);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void guard_converts_to_unsigned(struct page *page, int len)
{
	char *p;

	if (len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, 16) */
void guard_both_signs(struct page *page, int off)
{
	char *p;

	if (off < 0 || off > 64)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, 16);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void guard_equal(struct page *page, size_t len)
{
	char *p;

	if (len != 512)
		return;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void guard_by_goto(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		goto out;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
out:
	return;
}

/* expect: memset_page(page, 0, 1, len) */
void forward_label(struct page *page, size_t len)
{
	char *p;

	if (len < 64)
		goto fill;
	len = 64;
fill:
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, req->len) */
void guard_on_member(struct page *page, struct request *req)
{
	char *p;

	if (req->len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p, 1, req->len);
	kunmap_local(p);
}

/* expect: memset_page(page, req->small, 1, req->small) */
void member_type(struct page *page, struct request *req)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + req->small, 1, req->small);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void typedef_type(struct page *page, tiny_t off, tiny_t len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void clamped_by_if(struct page *page, size_t len)
{
	char *p;

	if (len > PAGE_SIZE)
		len = PAGE_SIZE;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void clamped_by_ternary(struct page *page, size_t len)
{
	char *p;

	len = len < 100 ? len : 100;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void clamped(struct page *page, int len)
{
	char *p;

	len = clamp(len, 0, 100);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void min_of_room(struct page *page, u64 pos, size_t len)
{
	size_t off = pos & ~PAGE_MASK;
	char *p;

	len = min(len, PAGE_SIZE - off);
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, min_t(size_t, len, PAGE_SIZE)) */
void min_t_inline(struct page *page, long len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, min_t(size_t, len, PAGE_SIZE));
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void min_before_guard(struct page *page, size_t off, size_t len)
{
	char *p;

	len = min(len, PAGE_SIZE - off);
	if (off > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, 8) */
void masked_in_place(struct page *page, long off)
{
	char *p;

	off &= PAGE_SIZE - 8;
	p = kmap_local_page(page);
	memset(p + off, 1, 8);
	kunmap_local(p);
}

/* expect: memset_page(page, pos & (PAGE_SIZE - 1) & ~15UL, 1, 16) */
void masked_twice(struct page *page, unsigned long pos)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + (pos & (PAGE_SIZE - 1) & ~15UL), 1, 16);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, 1) */
void remainder(struct page *page, int pos)
{
	int off = pos % PAGE_SIZE;
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, 1);
	kunmap_local(p);
}

/* expect: memset_page(page, offset_in_page(pos), 1, PAGE_SIZE - offset_in_page(pos)) */
void same_mask_twice(struct page *page, unsigned long pos)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + offset_in_page(pos), 1, PAGE_SIZE - offset_in_page(pos));
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, PAGE_SIZE - off) */
void to_the_end(struct page *page, unsigned int off)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, PAGE_SIZE - off);
	kunmap_local(p);
}

/* expect: memset_page(page, off, 1, len) */
void to_the_end_by_variable(struct page *page, size_t off)
{
	size_t len = PAGE_SIZE - off;
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, SLOT(n), 1, SLOT_SIZE) */
void function_like_macro(struct page *page, u32 n)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + SLOT(n), 1, SLOT_SIZE);
	kunmap_local(p);
}

/* expect: memset_page(page, PAGE_SIZE - sizeof(struct record), 1, sizeof(struct record)) */
void size_of_struct(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + PAGE_SIZE - sizeof(struct record), 1, sizeof(struct record));
	kunmap_local(p);
}

/* expect: memset_page(page, i * SLOT_SIZE, 1, SLOT_SIZE) */
void counted_loop(struct page *page)
{
	int i;
	char *p;

	for (i = 0; i < 64; i++) {
		p = kmap_local_page(page);
		memset(p + i * SLOT_SIZE, 1, SLOT_SIZE);
		kunmap_local(p);
	}
}

/* expect: memset_page(page, off, 1, len) */
void chunked_loop(struct page *page, unsigned long pos, u16 left)
{
	char *p;

	while (left) {
		size_t off = offset_in_page(pos);
		size_t len = min_t(size_t, left, PAGE_SIZE - off);

		p = kmap_local_page(page);
		memset(p + off, 1, len);
		kunmap_local(p);
		pos += len;
		left -= len;
	}
}

/* expect: memset_page(page, 0, 1, len) */
void guard_before_switch(struct page *page, size_t len, int kind)
{
	char *p;

	if (len > 64)
		return;
	switch (kind) {
	case 1:
		p = kmap_local_page(page);
		memset(p, 1, len);
		kunmap_local(p);
		break;
	}
}

/* expect: memset_page(page, 0, 1, len) */
void guard_in_each_arm(struct page *page, size_t len)
{
	char *p;

#ifdef CONFIG_SMALL
	len &= 15;
#else
	len &= 255;
#endif
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* expect: memset_page(page, 0, 1, len) */
void inner_variable_is_another(struct page *page, u8 len)
{
	char *p;

	{
		size_t len = 9000;

		(void)len;
	}
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}
