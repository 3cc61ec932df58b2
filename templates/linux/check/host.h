/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */
/*
 * All that the harness takes from libc. The kernel's headers and libc's cannot
 * share a file, so this one includes neither.
 */
#ifndef CHECK_HOST_H
#define CHECK_HOST_H

struct bytes {
	unsigned char *at;
	__SIZE_TYPE__ size;
};

/* Exactly this much and uninitialised, so that the sanitizers see any excess. */
struct bytes host_alloc(__SIZE_TYPE__ size);
void host_free(void *memory);

struct bytes host_read(const char *path);
void host_write(const char *path, struct bytes content);

/* Says what is being tried, for the report of whatever goes wrong next. */
void doing(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the run, blaming a function of the wrapper API. */
void fault(const char *function, const char *format, ...)
	__attribute__((format(printf, 2, 3), noreturn));

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(name) { #name, name }

/*
 * All that main() has to do. The arguments are a case and its seconds of CPU
 * time, after which the run ends and says where it was. A NULL name ends the list.
 */
int run_case(const struct test_case *cases, int count, char **words);

/* Between these two, failed assertions are counted and end nothing. */
void host_count_assertions(void);
int host_assertions_counted(void);

/* Between these two, ASan traces who changes one byte. */
void host_watch(unsigned char *byte);
void host_name_last_writer(void);

#endif
