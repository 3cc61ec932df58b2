// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
/* freeze reads the lines that start with a word in capitals. */

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include <sanitizer/common_interface_defs.h>

#include "host.h"

static int assertions = -1;

static void trouble(const char *what)
{
	fprintf(stderr, "TROUBLE %s: %s\n", what, strerror(errno));
	_Exit(3);
}

struct bytes host_alloc(size_t size)
{
	struct bytes fresh = { malloc(size), size };

	if (!fresh.at)
		trouble("allocating");
	return fresh;
}

void host_free(void *memory)
{
	free(memory);
}

struct bytes host_read(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct bytes content;

	if (!file || fseek(file, 0, SEEK_END))
		trouble(path);
	content = host_alloc(ftell(file));
	rewind(file);
	if (fread(content.at, 1, content.size, file) != content.size)
		trouble(path);
	fclose(file);
	return content;
}

void host_write(const char *path, struct bytes content)
{
	FILE *file = fopen(path, "wb");

	if (!file || fwrite(content.at, 1, content.size, file) != content.size ||
	    fclose(file))
		trouble(path);
}

static void say(const char *format, va_list arguments)
{
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

void doing(const char *format, ...)
{
	va_list arguments;

	fputs("DOING ", stderr);
	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
}

void fault(const char *function, const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "FAULT %s ", function);
	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	abort();
}

static void hang(int signal)
{
	fputs("HANG\n", stderr);
	__sanitizer_print_stack_trace();
	_Exit(1);
}

static void limit_cpu_time(const char *seconds)
{
	struct itimerval limit = { .it_value.tv_sec = atoi(seconds) };

	signal(SIGVTALRM, hang);
	setitimer(ITIMER_VIRTUAL, &limit, NULL);
}

int run_case(const struct test_case *cases, int count, char **words)
{
	/* This one only shows that a program with these sanitizers starts. */
	if (count != 3 || !strcmp(words[1], "nothing"))
		return count == 3 ? 0 : 2;
	while (cases->name && strcmp(cases->name, words[1]))
		cases++;
	if (!cases->name) {
		fprintf(stderr, "UNKNOWN %s\n", words[1]);
		return 2;
	}
	limit_cpu_time(words[2]);
	cases->run();
	doing("done");
	return 0;
}

void standin_warn(const char *file, int line)
{
	if (assertions >= 0) {
		assertions++;
		return;
	}
	fprintf(stderr, "ASSERT %s:%d\n", file, line);
	abort();
}

void host_count_assertions(void)
{
	assertions = 0;
}

int host_assertions_counted(void)
{
	int counted = assertions;

	assertions = -1;
	return counted;
}

#if defined(__SANITIZE_ADDRESS__) && !defined(__clang__)
#include <sanitizer/asan_interface.h>

/*
 * The watched byte is poisoned, so ASan reports each access before it happens
 * and then goes on. If the byte differs at the next report, that one wrote it.
 */
static unsigned char *watched, last_value;
static char last_access[8192], last_writer[8192];

__attribute__((no_sanitize("address"))) static void note(const char *report)
{
	if (*watched != last_value)
		strcpy(last_writer, last_access);
	last_value = *watched;
	snprintf(last_access, sizeof(last_access), "%s", report);
}

static void reported(const char *report)
{
	if (!watched)
		_Exit(1);
	note(report);
}

__attribute__((constructor)) static void stop_at_faults(void)
{
	__asan_set_error_report_callback(reported);
}

void host_watch(unsigned char *byte)
{
	fputs("WATCHING\n", stderr);
	watched = byte;
	last_value = *byte;
	__asan_poison_memory_region((void *)((uintptr_t)byte & ~(uintptr_t)7), 8);
}

void host_name_last_writer(void)
{
	note("");
	fprintf(stderr, "WRITER\n%s\n", last_writer);
}
#else
void host_watch(unsigned char *byte)
{
}

void host_name_last_writer(void)
{
}
#endif
