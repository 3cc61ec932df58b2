/*
 * Copyright (c) The freeze contributors.
 * You may use this file under the BSD licence or under the GPL, as you choose.
 */
#ifndef TOY_H
#define TOY_H

#include <stddef.h>

#define TOY_VERSION_MAJOR 1
#define TOY_VERSION_MINOR 0
#define TOY_VERSION_PATCH 0

#ifdef _WIN32
#define TOY_API __declspec(dllexport)
#else
#define TOY_API
#endif

#define TOY_ERROR ((size_t)-1)
#define TOY_LONGEST_RUN 127

/** The most that packing so many bytes can give. */
TOY_API size_t TOY_bound(size_t size);

/* These two return the size of the output, or TOY_ERROR. */
TOY_API size_t TOY_pack(void *dst, size_t room, const void *src, size_t size);
TOY_API size_t TOY_unpack(void *dst, size_t room, const void *src, size_t size);

#endif
