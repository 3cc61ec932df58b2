/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause */
/* The seam between codecs.c, which sees the kernel's headers, and harness.c, which sees libc's. */
#ifndef FREEZE_CODECS_H
#define FREEZE_CODECS_H

/* The recipe's codecs are numbered from CODEC_LIBRARY on. */
enum codec { CODEC_ZLIB, CODEC_LZO, CODEC_LZO_RLE, CODEC_LIBRARY };

struct job {
	long codec;
	long variant;	/* the workload's own number, for the library to read as it likes */
	long level;
	long unit;	/* the bytes that are compressed as one */
	long piece;	/* the bytes that one streaming call gets and gives; 0 for no streaming */
	void *workspace;
	long workspace_size;
};

long freeze_max_level(const struct job *job);
long freeze_compress_workspace(const struct job *job);
long freeze_expand_workspace(const struct job *job);

/* These return the size of the output, or -1. */
long freeze_compress(const struct job *job, const void *in, long size, void *out, long room);
long freeze_expand(const struct job *job, const void *in, long size, void *out, long room);

#endif
