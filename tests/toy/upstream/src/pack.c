/*
 * Copyright (c) The freeze contributors.
 * You may use this file under the BSD licence or under the GPL, as you choose.
 */
#include "toy.h"

#ifdef TOY_TRACE
#include <stdio.h>
#endif

size_t TOY_bound(size_t size)
{
    return 2 * size;
}

static size_t TOY_runLength(const unsigned char *in, size_t left)
{
    size_t run = 1;

    while (run < left && run < TOY_LONGEST_RUN && in[run] == in[0])
        run++;
    return run;
}

size_t TOY_pack(void *dst, size_t room, const void *src, size_t size)
{
    const unsigned char *in = src;
    unsigned char *out = dst;
    size_t done = 0;
    size_t made = 0;

    while (done < size) {
        size_t run = TOY_runLength(in + done, size - done);

#ifdef TOY_TRACE
        printf("a run of %zu\n", run);
#endif
        if (room - made < 2)
            return TOY_ERROR;
        out[made++] = (unsigned char)run;
        out[made++] = in[done];
        done += run;
    }
    return made;
}
