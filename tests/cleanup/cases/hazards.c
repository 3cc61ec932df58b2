#include <linux/highmem.h>
#include "cases.h"

#define CHECK(x) do { if (!(x)) return; } while (0)
#define PASTED(x) (*my_##x)
#define SCRATCH this_cpu_ptr(scratch)
#define NEXT_PAGE (*pages++)
#define FOREVER() for (;;) {
#define END() }
#define LABEL(name) name:
#define CASE(n) case n:

struct holder {
	struct page *page;
	char *address;
};

static DEFINE_PER_CPU(char[64], scratch);
static char *global;

void poke(void);
char *buffer(void);
void advance(struct page **page);

/* keep: used outside */
void used_after_unmap(struct page *page, char **out)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	*out = p;
}

/* keep: used outside */
void used_in_next_round(struct page *page, char **out)
{
	char *p = NULL;

	for (;;) {
		*out = p;
		p = kmap_local_page(page);
		memset(p, 0, 64);
		kunmap_local(p);
	}
}

/* keep: used outside */
void reassigned_on_one_path(struct page *page, char **out)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	if (*out)
		p = *out;
	*out = p;
}

/* keep: used outside */
void reassignment_is_jumped_over(struct page *page, char **out)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	if (*out)
		goto out;
	p = buffer();
out:
	*out = p;
}

/* keep: assigned outside */
void only_cleared_afterwards(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	p = NULL;
}

/* keep: assigned outside */
void initialiser_has_effects(struct page *page)
{
	char *p = buffer();

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: address may be taken */
void address_taken(struct page *page, char ***out)
{
	char *p;

	*out = &p;
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: #if */
void used_under_ifdef(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
#ifdef CONFIG_DEBUG
	p = buffer();
	*p = 0;
#endif
}

/* keep: something other */
void used_under_if_0(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
#if 0
	p[0] = 1;
#endif
	kunmap_local(p);
}

/* keep: #if */
void ifdef_inside(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
#ifdef CONFIG_DEBUG
	poke();
#endif
	kunmap_local(p);
}

/* keep: #if 0 */
void dead_code(struct page *page)
{
	char *p;

#if 0
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
#endif
}

/* keep: through a macro */
void used_by_macro_of_header(struct page *page, char *out)
{
	char *captured = kmap_local_page(page);

	memset(captured, 0, 64);
	*out = FIRST_BYTE();
	kunmap_local(captured);
}

/* keep: through a macro */
void used_by_pasting(struct page *page, char *out)
{
	char *my_map = kmap_local_page(page);

	memset(my_map, 0, 64);
	*out = PASTED(map);
	kunmap_local(my_map);
}

/* keep: typeof */
void used_by_typeof(struct page *page, char *out)
{
	char *p;
	typeof(*p) c = 0;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
	*out = c;
}

/* keep: something other */
void used_by_sizeof(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, sizeof(*p));
	kunmap_local(p);
}

/* keep: something other */
void used_by_next_declarator(struct page *page)
{
	char *p = kmap_local_page(page), *q = p;

	memset(p, 0, 64);
	*q = 1;
	kunmap_local(p);
}

/* keep: something other */
void advanced(struct page *page)
{
	char *p;

	p = kmap(page);
	p += 8;
	memset(p, 0, 64);
	kunmap(page);
}

/* keep: not a plain statement */
void result_is_kept(struct page *page, char **out)
{
	char *p;

	p = kmap_local_page(page);
	*out = memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: not a plain statement */
void conditional_fill(struct page *page, bool wanted)
{
	char *p;

	p = kmap_local_page(page);
	if (wanted)
		memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: more than one */
void two_fills(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	memset(p + 64, 1, 64);
	kunmap_local(p);
}

/* keep: both sides */
void copy_within(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memcpy(p, p + 64, 64);
	kunmap_local(p);
}

/* keep: nothing is copied */
void unused(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	poke();
	kunmap_local(p);
}

/* keep: not a plain local */
void pointer_is_a_parameter(struct page *page, char *p)
{
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: not a plain local */
void pointer_is_static(struct page *page)
{
	static char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: elsewhere */
void pointer_is_global(struct page *page)
{
	global = kmap(page);
	memset(global, 0, 64);
	kunmap(page);
}

/* keep: elsewhere */
void pointer_is_a_member(struct page *page, struct holder *h)
{
	h->address = kmap(page);
	memset(h->address, 0, 64);
	kunmap(page);
}

/* keep: unmap is in another block */
void unbraced_map(struct page *page, bool wanted)
{
	char *p = buffer();

	if (wanted)
		p = kmap(page);
	memset(p, 0, 64);
	kunmap(page);
}

/* keep: unmap is in another block */
void unbraced_copy(struct page *page, bool wanted)
{
	if (wanted)
		memset(kmap(page), 0, 64);
	kunmap(page);
}

/* keep: unmap is in another block */
void unbraced_unmap(struct page *page, bool wanted)
{
	char *p;

	p = kmap(page);
	memset(p, 0, 64);
	if (wanted)
		kunmap(page);
}

/* keep: unmap is in another block */
void unmap_under_ifdef(struct page *page)
{
	char *p;

	p = kmap(page);
	memset(p, 0, 64);
#ifdef CONFIG_HIGHMEM
	kunmap(page);
#endif
}

/* keep: another kunmap */
void unmapped_twice(struct page *page, bool early)
{
	char *p;

	p = kmap(page);
	memset(p, 0, 64);
	if (early)
		kunmap(page);
	kunmap(page);
}

/* keep: no matching kunmap() */
void other_page_is_unmapped(struct page *page, struct page *other)
{
	char *p;

	p = kmap(page);
	memset(p, 0, 64);
	kunmap(other);
}

/* keep: no matching kunmap_atomic() */
void other_kind_of_unmap(struct page *page)
{
	char *p;

	p = kmap_atomic(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: jump or a label */
void entered_by_goto(struct page *page, bool mapped)
{
	char *p;

	if (mapped)
		goto out;
	p = kmap(page);
	memset(p, 0, 64);
out:
	kunmap(page);
}

/* keep: jump or a label */
void left_by_break(struct page *page, bool stop)
{
	char *p;

	for (;;) {
		p = kmap_local_page(page);
		memset(p, 0, 64);
		if (stop)
			break;
		kunmap_local(p);
	}
}

/* keep: may jump */
void left_by_macro(struct page *page, bool fine)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	CHECK(fine);
	kunmap_local(p);
}

/* keep: page_address() */
void callee_may_need_the_mapping(struct page *page)
{
	char *p;

	p = kmap(page);
	memset(p, 0, 64);
	poke();
	kunmap(page);
}

/* keep: may change */
void page_is_stepped(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	page++;
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: may change */
void page_changes_through_pointer(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	advance(&page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: may change */
void member_changes_in_a_call(struct page *page, struct holder *h)
{
	char *p;

	p = kmap_local_page(h->page);
	poke();
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: may change */
void index_changes_in_an_argument(struct page *page, struct page **pages, int i)
{
	char *p;

	p = kmap_local_page(pages[i]);
	memset(p, i++, 64);
	kunmap_local(p);
}

/* keep: may change */
void copy_overwrites_the_page_pointer(struct page *page, struct holder *h)
{
	char *p;

	p = kmap(h->page);
	memcpy(h, p, 16);
	kunmap(h->page);
}

/* keep: may change */
void page_is_shadowed(struct page *page, struct page *other)
{
	{
		char *p = kmap_local_page(page);
		struct page *page = other;

		memset(p, 0, 64);
		kunmap_local(p);
		put_page(page);
	}
}

/* keep: side effects */
void page_is_incremented(struct page *page, struct page **pages)
{
	char *p;

	p = kmap_local_page(*pages++);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: side effects */
void page_is_incremented_by_macro(struct page *page, struct page **pages)
{
	char *p;

	p = kmap_local_page(NEXT_PAGE);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: scaled */
void scaled_index(struct page *page)
{
	u32 *p;

	p = kmap_local_page(page);
	memset(&p[2], 0, 64);
	kunmap_local(p);
}

/* keep: scaled */
void scaled_by_cast(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset((u16 *)p + 2, 0, 64);
	kunmap_local(p);
}

/* keep: scaled */
void scaled_before_cast(struct page *page)
{
	struct holder *p;

	p = kmap_local_page(page);
	memset((char *)(p + 2), 0, 64);
	kunmap_local(p);
}

/* keep: scaled */
void scaled_by_pointer(struct page *page)
{
	char **p;

	p = kmap_local_page(page);
	memset(p + 2, 0, 64);
	kunmap_local(p);
}

/* keep: scaled */
void scaled_by_unknown_type(struct page *page)
{
	mystery_t *p;

	p = kmap_local_page(page);
	memset(p + 2, 0, 64);
	kunmap_local(p);
}

/* keep: bound not shown */
void index_binds_loosely(struct page *page, u8 a)
{
	char *p;

	p = kmap_local_page(page);
	memset(&p[a >> 2] + 4, 0, 64);
	kunmap_local(p);
}

/* keep: bound not shown */
void before_the_page(struct page *page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p - 8, 0, 64);
	kunmap_local(p);
}

/* keep: holds more */
void atomic_with_a_store(struct page *page, int *n)
{
	char *p;

	p = kmap_atomic(page);
	memset(p, 0, 64);
	*n = 1;
	kunmap_atomic(p);
}

/* keep: holds more */
void atomic_with_an_initialiser(struct page *page, int *n)
{
	char *p = kmap_atomic(page);
	int seen = *n;

	memset(p, 0, 64);
	kunmap_atomic(p);
	*n = seen;
}

/* keep: holds more */
void atomic_with_another_flush(struct page *page, struct page *other)
{
	char *p;

	p = kmap_atomic(page);
	memset(p, 0, 64);
	flush_dcache_page(other);
	kunmap_atomic(p);
}

/* keep: per-CPU */
void atomic_per_cpu_buffer(struct page *page)
{
	char *p;

	p = kmap_atomic(page);
	memcpy(p, this_cpu_ptr(scratch), 64);
	kunmap_atomic(p);
}

/* keep: per-CPU */
void atomic_per_cpu_by_macro(struct page *page)
{
	char *p;

	p = kmap_atomic(page);
	memcpy(p, SCRATCH, 64);
	kunmap_atomic(p);
}

/* keep: per-CPU */
void atomic_per_cpu_by_variable(struct page *page)
{
	char *own = raw_cpu_ptr(scratch), *from = own + 1;
	char *p;

	p = kmap_atomic(page);
	memcpy(p, from, 64);
	kunmap_atomic(p);
}

/* keep: unknown code */
void atomic_unknown_call(struct page *page)
{
	char *p;

	p = kmap_atomic(page);
	memcpy(p, buffer(), 64);
	kunmap_atomic(p);
}

/* keep: address space */
void user_buffer(struct page *page, const char __user *from)
{
	char *p;

	p = kmap_atomic(page);
	memcpy(p, (__force const char *)from, 64);
	kunmap_atomic(p);
}

/* keep: mapping that stays | something other */
void other_side_is_read_again(struct page *page, struct page *from, char *out)
{
	char *p, *s;

	s = kmap_local_page(from);
	p = kmap_local_page(page);
	memcpy(p, s, 64);
	kunmap_local(p);
	*out = *s;
	kunmap_local(s);
}

/* keep: bound not shown */
void one_side_of_a_pair_is_unbounded(struct page *page, struct page *from, size_t off)
{
	char *p, *s;

	s = kmap_local_page(from);
	p = kmap_local_page(page);
	memcpy(p, s + off, 64);
	kunmap_local(p);
	kunmap_local(s);
}

/* keep: no helper */
void other_protection(struct page *page, pgprot_t prot)
{
	char *p;

	p = kmap_atomic_prot(page, prot);
	memset(p, 0, 64);
	kunmap_atomic(p);
}

/* keep: meaning of its own */
void helper_is_shadowed(struct page *page, int memzero_page)
{
	char *p;

	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: not plain C */
void in_statement_expression(struct page *page)
{
	char *p;

	({ p = kmap(page); memset(p, 0, 64); kunmap(page); });
}

/* keep: could not parse */
void ifdef_decides_the_type(struct page *page)
{
#ifdef CONFIG_WIDE
	u64 *p;
#else
	u8 *p;
#endif

	p = kmap(page);
	memset(p + 1, 0, 64);
	kunmap(page);
}

/* keep: could not parse */
void ifdef_decides_the_guard(struct page *page, bool wanted)
{
	char *p;

#ifdef CONFIG_CHECKS
	if (wanted)
#endif
	p = kmap_local_page(page);
	memset(p, 0, 64);
	kunmap_local(p);
}

/* keep: mapped twice */
void same_page_on_both_sides(struct page *page)
{
	memcpy(kmap(page), kmap(page) + 64, 64);
	kunmap(page);
	kunmap(page);
}

/* keep: not a plain local */
void pointer_of_a_loop(struct page *page)
{
	for (char *p = NULL;;) {
		p = kmap_local_page(page);
		memset(p, 0, 64);
		kunmap_local(p);
	}
}

/* keep: hide a label */
void loop_made_of_macros(struct page *page, u8 small)
{
	size_t len = small;
	char *p;

	FOREVER();
	p = kmap_local_page(page);
	memset(p, 0, len);
	kunmap_local(p);
	len *= 2;
	END();
}

/* keep: hide a label */
void label_made_by_macro(struct page *page, size_t len)
{
	char *p;

	if (len & 1)
		goto odd;
	len &= 63;
	LABEL(odd);
	p = kmap_local_page(page);
	memset(p, 0, len);
	kunmap_local(p);
}

/* keep: hide a label */
void case_made_by_macro(struct page *page, size_t len, int n)
{
	char *p;

	switch (n) {
	case 0:
		len &= 63;
		CASE(1);
		p = kmap_local_page(page);
		memset(p, 0, len);
		kunmap_local(p);
	}
}
