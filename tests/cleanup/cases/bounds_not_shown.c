#include <linux/highmem.h>
#include "cases.h"

#define LOOSE 8192 | 1
#define GROW(x) ((x) += 8192)
#define BUMP() (hidden += 8192)
#define ALIAS aliased
#define RETRY() goto again
#define REMEMBER(x) remember(&(x))

#ifdef CONFIG_BIG
#define EITHER 8192
typedef u32 either_t;
#else
#define EITHER 16
typedef u8 either_t;
#endif

#ifndef DEFAULTED
#define DEFAULTED 16
#endif

#define TWICE 16
#undef TWICE
#define TWICE 8192

struct request {
	u32 len;
	u32 bits : 20;
};

struct big {
	u8 flag;
	u64 words[512];
};

struct padded {
	u8 flag;
} __aligned(8192);

struct configured {
	u8 flag;
#ifdef CONFIG_BIG
	u8 more[8192];
#endif
};

#ifndef ARCH_HAS_ITS_OWN
struct fallback {
	u8 flag;
};
#endif

typedef u8 block_t[64];

static size_t shared;

void remember(size_t *where);
void poke(void);
int next(void);

/* keep: bound not shown */
void unbounded(struct page *page, size_t off, size_t len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void one_past_the_end(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + 4095, 1, 2);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_off_by_one(struct page *page, size_t off)
{
	char *p;

	if (off > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, 1);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_wraps(struct page *page, size_t off, size_t len)
{
	char *p;

	if (off + len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_wraps_in_32_bits(struct page *page, u32 off, u32 len)
{
	char *p;

	if (off + len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_wraps_on_32_bit_machines(struct page *page, u32 off, u32 len)
{
	char *p;

	if ((unsigned long)off + len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_underflows(struct page *page, size_t off, size_t len)
{
	char *p;

	if (len > PAGE_SIZE - off)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_on_each_alone(struct page *page, size_t off, size_t len)
{
	char *p;

	if (off > PAGE_SIZE || len > PAGE_SIZE)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_with_and(struct page *page, size_t off, size_t len)
{
	char *p;

	if (off > 64 && len > 64)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_allows_negative(struct page *page, int off)
{
	char *p;

	if (off > 64)
		return;
	p = kmap_local_page(page);
	memset(p + off, 1, 16);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_on_truncated(struct page *page, size_t len)
{
	char *p;

	if ((u8)len > 64)
		return;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_only_warns(struct page *page, size_t len)
{
	char *p;

	WARN_ON(len > 64);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_only_in_debug_builds(struct page *page, size_t len)
{
	char *p;

	VM_BUG_ON(len > 64);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_under_ifdef(struct page *page, size_t len)
{
	char *p;

#ifdef CONFIG_CHECKS
	if (len > 64)
		return;
#endif
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_on_one_path(struct page *page, size_t len, bool check)
{
	char *p;

	if (check) {
		if (len > 64)
			return;
	}
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_comes_after(struct page *page, size_t len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
	if (len > 64)
		return;
}

/* keep: bound not shown */
void guard_breaks_only(struct page *page, size_t len)
{
	char *p;

	do {
		if (len > 64)
			break;
	} while (0);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_is_jumped_over(struct page *page, size_t len, bool fast)
{
	char *p;

	if (fast)
		goto fill;
	if (len > 64)
		return;
fill:
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void guard_before_backward_label(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
again:
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
	len *= 2;
	if (next())
		goto again;
}

/* keep: bound not shown */
void guard_before_label_of_macro(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
again:
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
	len *= 2;
	if (next())
		RETRY();
}

/* keep: bound not shown */
void jump_into_loop(struct page *page, size_t len, bool fast)
{
	char *p;

	if (fast)
		goto inside;
	if (len > 64)
		return;
	while (next()) {
		p = kmap_local_page(page);
		memset(p, 1, len);
		kunmap_local(p);
inside:
		poke();
	}
}

/* keep: bound not shown */
void guard_in_other_case(struct page *page, size_t len, int kind)
{
	char *p;

	switch (kind) {
	case 0:
		if (len > 64)
			return;
		fallthrough;
	case 1:
		p = kmap_local_page(page);
		memset(p, 1, len);
		kunmap_local(p);
	}
}

/* keep: bound not shown */
void changed_after_guard(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	len <<= 8;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_in_condition(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	if (!(len = next()))
		return;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_in_loop(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	while (next()) {
		p = kmap_local_page(page);
		memset(p, 1, len);
		kunmap_local(p);
		len += 64;
	}
}

/* keep: bound not shown */
void changed_in_loop_step(struct page *page)
{
	size_t off;
	char *p;

	for (off = 0; next(); off += 16) {
		p = kmap_local_page(page);
		memset(p + off, 1, 16);
		kunmap_local(p);
	}
}

/* keep: bound not shown */
void counter_goes_back(struct page *page)
{
	int i;
	char *p;

	for (i = 0; i < 64; i++) {
		p = kmap_local_page(page);
		memset(p + i, 1, 1);
		kunmap_local(p);
		i -= next();
	}
}

/* keep: bound not shown */
void counter_wraps(struct page *page)
{
	s8 i;
	char *p;

	for (i = 0; i < 200; i++) {
		p = kmap_local_page(page);
		memset(p + i, 1, 1);
		kunmap_local(p);
	}
}

/* keep: bound not shown */
void changed_through_pointer(struct page *page, size_t len)
{
	size_t *alias = &len;
	char *p;

	if (len > 64)
		return;
	*alias = 8192;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_callee(struct page *page, size_t len)
{
	char *p;

	remember(&len);
	if (len > 64)
		return;
	poke();
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_macro(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	GROW(len);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_capturing_macro(struct page *page, size_t hidden)
{
	char *p;

	if (hidden > 64)
		return;
	BUMP();
	p = kmap_local_page(page);
	memset(p, 1, hidden);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_under_another_name(struct page *page, size_t aliased)
{
	char *p;

	if (aliased > 64)
		return;
	ALIAS = 8192;
	p = kmap_local_page(page);
	memset(p, 1, aliased);
	kunmap_local(p);
}

/* keep: bound not shown */
void address_taken_by_macro(struct page *page, size_t len)
{
	char *p;

	REMEMBER(len);
	if (len > 64)
		return;
	poke();
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_arch_macro(struct page *page, size_t len, size_t __user *from)
{
	char *p;

	if (len > 64)
		return;
	get_user(len, from);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_swap(struct page *page, size_t len, size_t other)
{
	char *p;

	if (len > 64)
		return;
	swap(len, other);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_asm(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	asm("" : "+r"(len));
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_in_statement_expression(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	(void)({ len = 8192; });
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void changed_by_iterator(struct page *page, int len)
{
	char *p;

	if (len < 0 || len > 64)
		return;
	for_each_online_cpu(len) {
		p = kmap_local_page(page);
		memset(p, 1, len);
		kunmap_local(p);
	}
}

/* keep: bound not shown */
void member_changed_by_call(struct page *page, struct request *req)
{
	char *p;

	if (req->len > 64)
		return;
	poke();
	p = kmap_local_page(page);
	memset(p, 1, req->len);
	kunmap_local(p);
}

/* keep: bound not shown */
void member_changed_by_alias(struct page *page, struct request *req, struct request *other)
{
	char *p;

	if (req->len > 64)
		return;
	other->len = 8192;
	p = kmap_local_page(page);
	memset(p, 1, req->len);
	kunmap_local(p);
}

/* keep: bound not shown */
void member_of_another_object(struct page *page, struct request *req)
{
	char *p;

	if (req->len > 64)
		return;
	req++;
	p = kmap_local_page(page);
	memset(p, 1, req->len);
	kunmap_local(p);
}

/* keep: bound not shown */
void member_changed_within_expression(struct page *page, struct request *req)
{
	size_t len;
	char *p;

	len = req->len < 64 && next() ? req->len : 0;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void global_changed_by_call(struct page *page)
{
	char *p;

	if (shared > 64)
		return;
	poke();
	p = kmap_local_page(page);
	memset(p, 1, shared);
	kunmap_local(p);
}

/* keep: bound not shown */
void static_keeps_its_value(struct page *page)
{
	static size_t len = 64;
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
	len += 64;
}

/* keep: bound not shown */
void volatile_is_read_twice(struct page *page, volatile size_t len)
{
	char *p;

	if (len > 64)
		return;
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void shadowed_after_guard(struct page *page, size_t len)
{
	char *p;

	if (len > 64)
		return;
	{
		size_t len = next();

		p = kmap_local_page(page);
		memset(p, 1, len);
		kunmap_local(p);
	}
}

/* keep: bound not shown */
void bit_field(struct page *page, struct request *req)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, req->bits);
	kunmap_local(p);
}

/* keep: bound not shown */
void short_is_too_wide(struct page *page, u16 len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void plain_char_may_be_signed(struct page *page, char off)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, 1);
	kunmap_local(p);
}

/* keep: bound not shown */
void signed_remainder(struct page *page, int pos)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + pos % 64, 1, 1);
	kunmap_local(p);
}

/* keep: bound not shown */
void signed_min(struct page *page, int len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, min(len, 64));
	kunmap_local(p);
}

/* keep: bound not shown */
void signed_min_t(struct page *page, size_t len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, min_t(int, len, 64));
	kunmap_local(p);
}

/* keep: bound not shown */
void min_of_unbounded_room(struct page *page, size_t off, size_t len)
{
	char *p;

	len = min(len, PAGE_SIZE - off);
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void min_ignores_offset(struct page *page, u8 off, size_t len)
{
	char *p;

	len = min(len, PAGE_SIZE);
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void max_is_no_bound(struct page *page, size_t len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, max(len, PAGE_SIZE));
	kunmap_local(p);
}

/* keep: bound not shown */
void clamp_limits_cross(struct page *page, int len, u8 most)
{
	char *p;

	len = clamp(len, 8192, (int)most);
	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void mask_leaves_no_room(struct page *page, size_t pos)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + offset_in_page(pos), 1, 2);
	kunmap_local(p);
}

/* keep: bound not shown */
void mask_is_inverted(struct page *page, size_t pos)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + (pos & PAGE_MASK), 1, 1);
	kunmap_local(p);
}

/* keep: bound not shown */
void mask_grows_with_the_page(struct page *page, size_t pos)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + offset_in_page(pos), 1, 4096 - offset_in_page(pos));
	kunmap_local(p);
}

/* keep: bound not shown */
void fits_only_small_pages(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + PAGE_SIZE / 2, 1, PAGE_SIZE * PAGE_SIZE / 8192);
	kunmap_local(p);
}

/* keep: bound not shown */
void fits_only_large_pages(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, 8192);
	kunmap_local(p);
}

/* keep: bound not shown */
void room_of_another_offset(struct page *page, size_t off, size_t other)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, PAGE_SIZE - other);
	kunmap_local(p);
}

/* keep: bound not shown */
void room_is_stale(struct page *page, size_t off)
{
	size_t len = PAGE_SIZE - off;
	char *p;

	off += 8;
	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void room_is_truncated(struct page *page, size_t off)
{
	u16 len = PAGE_SIZE - off;
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void starts_before_the_page(struct page *page)
{
	int off = -8;
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, PAGE_SIZE - off);
	kunmap_local(p);
}

/* keep: bound not shown */
void sum_wraps_but_pointer_does_not(struct page *page, u32 a, u32 b)
{
	char *p;

	if (a + b > 64)
		return;
	p = kmap_local_page(page);
	memset(p + a + b, 1, 1);
	kunmap_local(p);
}

/* keep: bound not shown */
void increment_in_length(struct page *page, u8 off)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + off, 1, PAGE_SIZE - off++);
	kunmap_local(p);
}

/* keep: bound not shown */
void macro_groups_with_neighbour(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, LOOSE & 15);
	kunmap_local(p);
}

/* keep: bound not shown */
void macro_depends_on_config(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, EITHER);
	kunmap_local(p);
}

/* keep: bound not shown */
void macro_has_a_default(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, DEFAULTED);
	kunmap_local(p);
}

/* keep: bound not shown */
void macro_is_redefined(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, TWICE);
	kunmap_local(p);
}

/* keep: bound not shown */
void macro_is_defined_later(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, LATER);
	kunmap_local(p);
}

/* keep: bound not shown */
void macro_of_the_header(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, HEADER_SIZE);
	kunmap_local(p);
}

/* keep: bound not shown */
void typedef_depends_on_config(struct page *page, either_t len)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, len);
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_big(struct page *page, struct big *it)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, sizeof(*it));
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_padded(struct page *page, struct padded *it)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, sizeof(*it));
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_configured(struct page *page, struct configured *it)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, sizeof(*it));
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_elsewhere(struct page *page, struct elsewhere *it)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, sizeof(*it));
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_fallback(struct page *page, struct fallback *it)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, sizeof(*it));
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_array_parameter(struct page *page, block_t it)
{
	char *p;

	p = kmap_local_page(page);
	memset(p + PAGE_SIZE - sizeof(it), 1, 64);
	kunmap_local(p);
}

/* keep: bound not shown */
void size_of_variable_array(struct page *page, int n)
{
	char buf[n];
	char *p;

	p = kmap_local_page(page);
	memset(p, 1, sizeof(buf));
	kunmap_local(p);
}

#define LATER 16
