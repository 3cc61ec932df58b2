/*
 * A highmem in which a page can be touched only while it is mapped. Each page
 * lies between inaccessible ones. The helpers come from the real tree.
 */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define PAGE_MASK (~(PAGE_SIZE - 1))
#define offset_in_page(x) ((unsigned long)(x) & ~PAGE_MASK)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(type, a, b) min((type)(a), (type)(b))
#define clamp(x, low, high) min(max(x, low), high)
#define unlikely(x) (x)
#define WARN_ON_ONCE(x) (x)

enum ending { RETURNED, FAULTED, STOPPED, ASSERTED };
static sigjmp_buf escape;
#define BUG_ON(x) ((x) ? siglongjmp(escape, STOPPED) : (void)0)
#define VM_BUG_ON(x) ((x) ? siglongjmp(escape, ASSERTED) : (void)0)

#define PAGES 2
#define SPAN (2 * PAGE_SIZE)

/* A folio is the same with both of its pages. */
struct page {
	char *window, *content;
	int mappings;
	char flushed[SPAN];
};
#define folio page

static struct page pages[PAGES];
static char buffer[4 * PAGE_SIZE] __attribute__((aligned(16)));

static char *open_window(struct page *page, size_t size)
{
	page->mappings++;
	mprotect(page->window, size, PROT_READ | PROT_WRITE);
	return page->window;
}

static void kunmap(struct page *page)
{
	if (!--page->mappings)
		mprotect(page->window, SPAN, PROT_NONE);
}

static void kunmap_local(const void *address)
{
	for (struct page *page = pages; page < pages + PAGES; page++)
		if ((size_t)((const char *)address - page->window) < SPAN)
			kunmap(page);
}

#define kmap(page) ((void *)open_window(page, PAGE_SIZE))
#define kmap_atomic kmap
#define kmap_local_page kmap
#define kunmap_atomic kunmap_local
#define kmap_local_folio(page, offset) ((void *)(open_window(page, SPAN) + (offset)))
#define folio_size(page) SPAN
#define offset_in_folio(page, x) ((unsigned long)(x) & (SPAN - 1))
#define folio_test_partial_kmap(page) true
#define folio_test_highmem(page) true
#define flush_dcache_page(page) memcpy((page)->flushed, (page)->content, SPAN)
#define flush_dcache_folio flush_dcache_page

/* Upwards, so that a range that runs off its page meets the next one. */
static void *fill_upwards(void *to, int value, size_t length)
{
	for (size_t done = 0; done < length; done += PAGE_SIZE)
		memset((char *)to + done, value, min(length - done, PAGE_SIZE));
	return to;
}
#define memset fill_upwards

static void on_fault(int signal)
{
	siglongjmp(escape, FAULTED);
}

static void set_up(void)
{
	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
	for (struct page *page = pages; page < pages + PAGES; page++) {
		int file = memfd_create("page", 0);
		char *area = mmap(NULL, 65 * SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (ftruncate(file, SPAN))
			abort();
		page->window = mmap(area + 32 * SPAN, SPAN, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0);
		page->content = mmap(NULL, SPAN, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	}
}

static void scramble(char *bytes, size_t size, u64 seed)
{
	for (u64 *word = (u64 *)bytes; word < (u64 *)(bytes + size); word++)
		*word = seed = seed * 6364136223846793005ULL + 1;
}

static u64 digest(const char *bytes, size_t size)
{
	u64 total = 0;

	for (const u64 *word = (const u64 *)bytes; word < (const u64 *)(bytes + size); word++)
		total = total * 1099511628211ULL + *word;
	return total;
}

static void begin(u32 first_word)
{
	scramble(buffer, sizeof(buffer), 7);
	*(u32 *)buffer = first_word;
	for (struct page *page = pages; page < pages + PAGES; page++) {
		scramble(page->content, SPAN, page - pages);
		flush_dcache_page(page);
		page->mappings = 1;
		kunmap(page);
	}
}

/* Name, ending, digest of all bytes, mappings left open, and a bit for each unflushed page. */
static void report(const char *name, int ending)
{
	u64 total = digest(buffer, sizeof(buffer));
	int open = 0, unflushed = 0;

	for (struct page *page = pages; page < pages + PAGES; page++) {
		total = total * 31 + digest(page->content, SPAN);
		open += page->mappings;
		unflushed = unflushed * 2 + !!memcmp(page->flushed, page->content, SPAN);
	}
	printf("%s %d %lu %d %d\n", name, ending, total, open, unflushed);
}

static const long edges[] = {
	0, 1, 64, 255, 4095, PAGE_SIZE - 1, PAGE_SIZE, PAGE_SIZE + 1, -1, -32,
};
#define EDGES (int)(sizeof(edges) / sizeof(*edges))

/* `call` takes its numbers from a and b. */
#define TRY(name, call, count_a, count_b)				\
	for (int i = 0; i < count_a * count_b; i++) {			\
		long a = edges[i % count_a], b = edges[i / count_a];	\
		int ending;						\
									\
		begin(a);						\
		if (!(ending = sigsetjmp(escape, 1)))			\
			call;						\
		report(name, ending);					\
	}
