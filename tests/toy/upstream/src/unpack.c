/*
 * Copyright (c) The freeze contributors.
 * You may use this file under the BSD licence or under the GPL, as you choose.
 */
#include <string.h>

#include "toy.h"

size_t TOY_unpack(void *dst, size_t room, const void *src, size_t size)
{
    const unsigned char *in = src;
    unsigned char *out = dst;
    size_t made = 0;
    size_t at;

    if (size % 2)
        return TOY_ERROR;
    for (at = 0; at < size; at += 2) {
        size_t run = in[at];

        if (run > room - made)
            return TOY_ERROR;
        memset(out + made, in[at + 1], run);
        made += run;
    }
    return made;
}
