// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/*
 * Times the kernel's compressors in user space. Each line of input is one request,
 *
 *	VERB CODEC VARIANT LEVEL UNIT PIECE DATA PACKED FIRST COUNT
 *
 * and gets one line of numbers, or "error" and a reason. DATA and PACKED are file names; PACKED
 * holds each compressed unit behind its size. Times are nanoseconds of this process's CPU time.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "codecs.h"

struct bytes {
	char *start;
	long size;
};

static struct bytes workspace, output;

static void fail(const char *reason)
{
	printf("error %s\n", reason);
	exit(1);
}

/* Every kernel function that the objects name, and that is not here, is an alias of this one. */
void freeze_unavailable(void)
{
	fail("it called a function that only the kernel has");
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Memory is faulted in beforehand, so that no page fault is timed. */
static char *map(long size, int file)
{
	int flags = MAP_PRIVATE | MAP_POPULATE | (file < 0 ? MAP_ANONYMOUS : 0);
	char *start = mmap(NULL, size, PROT_READ | (file < 0 ? PROT_WRITE : 0), flags, file, 0);

	if (start == MAP_FAILED) {
		perror("mmap");
		exit(2);
	}
	return start;
}

static char *reserve(struct bytes *buffer, long size)
{
	if (size > buffer->size) {
		if (buffer->start)
			munmap(buffer->start, buffer->size);
		*buffer = (struct bytes){ map(size, -1), size };
	}
	return buffer->start;
}

static struct bytes load(const char *name)
{
	int file = open(name, O_RDONLY);
	struct bytes loaded;
	struct stat status;

	if (file < 0 || fstat(file, &status)) {
		perror(name);
		exit(2);
	}
	loaded = (struct bytes){ map(status.st_size, file), status.st_size };
	close(file);
	return loaded;
}

static void equip(struct job *job, long size)
{
	if (size < 0)
		fail("it gives no workspace size");
	job->workspace_size = size;
	job->workspace = reserve(&workspace, size + 1);
}

/* COUNT units from FIRST on. With `keep`, the result is written there. */
static long compress(struct job *job, struct bytes data, long first, long count, FILE *keep,
		     long *total)
{
	long room = 2 * job->unit + 4096, start, size;
	char *out = reserve(&output, room);

	equip(job, freeze_compress_workspace(job));
	for (start = now(); count--; first++) {
		size = freeze_compress(job, data.start + first * job->unit, job->unit, out, room);
		if (size < 0)
			fail("compression fails");
		*total += size;
		if (keep) {
			fwrite(&size, sizeof(size), 1, keep);
			fwrite(out, size, 1, keep);
		}
	}
	return now() - start;
}

/* COUNT units from FIRST on. With `original`, each is compared with it. */
static long expand(struct job *job, const char *name, long first, long count, const char *original)
{
	struct bytes packed = load(name);
	char *out = reserve(&output, job->unit);
	long at = 0, size, start = 0, unit;

	equip(job, freeze_expand_workspace(job));
	for (unit = 0; unit < first + count; unit++, at += size) {
		memcpy(&size, packed.start + at, sizeof(size));
		at += sizeof(size);
		if (unit < first)
			continue;
		if (unit == first)
			start = now();
		if (freeze_expand(job, packed.start + at, size, out, job->unit) != job->unit)
			fail("decompression fails");
		if (original && memcmp(out, original + unit * job->unit, job->unit))
			fail("the data comes back corrupt");
	}
	start = now() - start;
	munmap(packed.start, packed.size);
	return start;
}

static void pack(struct job *job, struct bytes data, const char *name)
{
	FILE *keep = fopen(name, "wb");
	long total = 0, time = keep ? compress(job, data, 0, data.size / job->unit, keep, &total) : 0;

	if (!keep || ferror(keep) || fclose(keep)) {
		perror(name);
		exit(2);
	}
	expand(job, name, 0, data.size / job->unit, data.start);
	printf("%ld %ld %ld %ld\n", total, time, freeze_compress_workspace(job),
	       freeze_expand_workspace(job));
}

int main(void)
{
	char verb[16], name[64], packed[64];
	long first, count, total = 0;
	struct bytes data;
	struct job job;

	while (scanf("%15s %ld %ld %ld %ld %ld %63s %63s %ld %ld", verb, &job.codec, &job.variant,
		     &job.level, &job.unit, &job.piece, name, packed, &first, &count) == 10) {
		data = load(name);
		if (!strcmp(verb, "pack")) {
			pack(&job, data, packed);
		} else if (!strcmp(verb, "compress")) {
			printf("%ld\n", compress(&job, data, first, count, NULL, &total));
		} else if (!strcmp(verb, "expand")) {
			printf("%ld\n", expand(&job, packed, first, count, NULL));
		} else {
			for (job.level = 1; job.level <= freeze_max_level(&job); job.level++)
				printf("%ld ", freeze_compress_workspace(&job));
			printf("\n");
		}
		fflush(stdout);
		munmap(data.start, data.size);
	}
	return 0;
}
