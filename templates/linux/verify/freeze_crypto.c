// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/*
 * Round trips through the crypto API, which user space cannot reach. The module loads only if
 * every one of them gives its input back. FREEZE_ALGORITHM comes from the recipe.
 */
#include <crypto/acompress.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#define LARGEST (64 << 10)
#define ROOM (2 * LARGEST)

/* Returns the size of the output, or -errno. */
static int transform(struct acomp_req *request, bool compress, u8 *from, unsigned int size, u8 *to)
{
	struct scatterlist in, out;
	DECLARE_CRYPTO_WAIT(wait);
	int error;

	sg_init_one(&in, from, size);
	sg_init_one(&out, to, ROOM);
	acomp_request_set_params(request, &in, &out, size, ROOM);
	acomp_request_set_callback(request, CRYPTO_TFM_REQ_MAY_SLEEP, crypto_req_done, &wait);
	error = compress ? crypto_acomp_compress(request) : crypto_acomp_decompress(request);
	error = crypto_wait_req(error, &wait);
	return error ? error : request->dlen;
}

static int round_trips(struct acomp_req *request, struct file *payload, u8 *memory)
{
	static const int sizes[] = { 1, 100, 4096, 20000, LARGEST };
	u8 *plain = memory, *packed = memory + ROOM, *back = memory + 2 * ROOM;
	long total = 0, packed_total = 0;
	loff_t position = 0;
	int turn, size, got;

	for (turn = 0;; turn++) {
		size = kernel_read(payload, plain, sizes[turn % ARRAY_SIZE(sizes)], &position);
		if (size <= 0)
			break;
		got = transform(request, true, plain, size, packed);
		if (got < 0)
			return got;
		total += size;
		packed_total += got;
		memset(back, 0x55, size);
		got = transform(request, false, packed, got, back);
		if (got < 0)
			return got;
		if (got != size || memcmp(plain, back, size)) {
			pr_crit("freeze: problem the data read back is corrupt in a block of %d\n", size);
			return -EBADMSG;
		}
	}
	if (!size && packed_total < total)
		return 0;
	pr_crit("freeze: problem nothing was compressed\n");
	return -ENODATA;
}

static int __init freeze_crypto_init(void)
{
	struct crypto_acomp *codec = crypto_alloc_acomp(FREEZE_ALGORITHM, 0, 0);
	struct acomp_req *request;
	struct file *payload;
	int error = -ENOMEM;
	u8 *memory;

	if (IS_ERR(codec))
		return PTR_ERR(codec);
	request = acomp_request_alloc(codec);
	memory = kmalloc(3 * ROOM, GFP_KERNEL);
	payload = filp_open("/payload", O_RDONLY, 0);
	if (IS_ERR(payload)) {
		error = PTR_ERR(payload);
	} else {
		if (request && memory)
			error = round_trips(request, payload, memory);
		filp_close(payload, NULL);
	}
	kfree(memory);
	if (request)
		acomp_request_free(request);
	crypto_free_acomp(codec);
	return error;
}
module_init(freeze_crypto_init);

MODULE_DESCRIPTION("Round trips through the crypto API");
MODULE_LICENSE("Dual BSD/GPL");
