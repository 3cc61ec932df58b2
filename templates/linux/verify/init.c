// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/*
 * The only program in the guest of `freeze verify --boot`. It carries out /plan, one step a line
 * with tabs between the words, and reports through the kernel log, whose lines never interleave.
 * A step that fails ends its check. There is no libc, so any kernel compiler can build it.
 */
#include <asm/unistd.h>

#define CWD (-100)
#define READ 0
#define WRITE 01
#define CREATE 0101
#define E_EXIST 17
#define CAPACITY (4 << 20)

#if defined(__x86_64__)
static long call(long number, long a, long b, long c, long d, long e)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e;

	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
			 : "rcx", "r11", "memory");
	return number;
}
#elif defined(__i386__)
static long call(long number, long a, long b, long c, long d, long e)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
			 : "memory");
	return number;
}
#elif defined(__arm__)
static long call(long number, long a, long b, long c, long d, long e)
{
	register long r7 __asm__("r7") = number, r0 __asm__("r0") = a, r1 __asm__("r1") = b;
	register long r2 __asm__("r2") = c, r3 __asm__("r3") = d, r4 __asm__("r4") = e;

	__asm__ volatile("svc 0" : "+r"(r0) : "r"(r7), "r"(r1), "r"(r2), "r"(r3), "r"(r4)
			 : "memory");
	return r0;
}
#else
#error "add this architecture's system call sequence"
#endif

#define PADDED(name, a, b, c, d, e, ...) \
	call(__NR_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define SYS(...) PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static char plan[1 << 16], payload[CAPACITY], buffer[CAPACITY], message[900], hex[11];
static long payload_size, log_file, used;

static long length(const char *text)
{
	long size = 0;

	while (text[size])
		size++;
	return size;
}

static int starts(const char *text, const char *prefix)
{
	while (*prefix && *prefix == *text)
		prefix++, text++;
	return !*prefix;
}

static int same(const char *a, const char *b)
{
	return starts(a, b) && starts(b, a);
}

static const char *in_hex(unsigned int value)
{
	char *at = hex + sizeof(hex) - 1;

	do
		*--at = "0123456789abcdef"[value & 15];
	while (value >>= 4);
	*--at = 'x';
	*--at = '0';
	return at;
}

static void add(const char *text)
{
	for (; *text && used < (long)sizeof(message) - 1; text++)
		if (*text != ' ' || !used || message[used - 1] != ' ')
			message[used++] = *text == '\n' ? ' ' : *text;
}

static void say(const char *verb, const char *text, const char *more)
{
	used = 0;
	add("<2>freeze: ");
	add(verb);
	add(" ");
	add(text);
	add(" ");
	add(more);
	message[used++] = '\n';
	SYS(write, log_file, message, used);
}

/* Up to `limit` bytes and a terminator; returns the count or -errno. */
static long load(const char *path, char *into, long limit)
{
	long file = SYS(openat, CWD, path, READ), size = 0, got = 0;

	if (file < 0)
		return file;
	while (size < limit && (got = SYS(read, file, into + size, limit - size)) > 0)
		size += got;
	SYS(close, file);
	into[size] = 0;
	return got < 0 ? got : size;
}

static long store(const char *path, long flags, const char *data, long size)
{
	long file = SYS(openat, CWD, path, flags, 0600), done = 0, put = 0;

	if (file < 0)
		return file;
	while (done < size && (put = SYS(write, file, data + done, size - done)) > 0)
		done += put;
	if (put >= 0 && flags == CREATE)
		put = SYS(fsync, file);
	SYS(close, file);
	return put < 0 ? put : 0;
}

static int failed(const char *why, const char *detail)
{
	say("problem", why, detail);
	return 1;
}

static long compare(const char *path, int is_device)
{
	long size = load(path, buffer, is_device ? payload_size : CAPACITY - 1), at;

	if (size < 0)
		return size;
	for (at = 0; at < size && at < payload_size; at++)
		if (buffer[at] != payload[at])
			return failed("the data read back is corrupt at byte", in_hex(at));
	return size == payload_size ? 0 : failed("the data read back ends at byte", in_hex(size));
}

/* The Adler-32 of the payload, which came through the initramfs. */
static long check_payload(const char *expected)
{
	unsigned int low = 1, high = 0;
	long at;

	for (at = 0; at < payload_size; at++) {
		low += (unsigned char)payload[at];
		low -= low >= 65521 ? 65521 : 0;
		high += low;
		high -= high >= 65521 ? 65521 : 0;
	}
	return same(in_hex(high << 16 | low), expected) ?
		0 : failed("a file from the initramfs is corrupt", "");
}

static long contains(const char *path, const char *text)
{
	long size = load(path, buffer, CAPACITY - 1), at;

	for (at = 0; at < size; at++)
		if (starts(buffer + at, text))
			return 0;
	return size < 0 ? size : failed("it does not hold", text);
}

/* Disks are numbered differently on each board, so they are found by serial number. */
static long mount_disk(const char *serial, const char *type, const char *options)
{
	static char record[] = "/sys/block/vda/serial", device[] = "/dev/vda";
	char letter;

	for (letter = 'a'; letter <= 'h'; letter++) {
		record[13] = device[7] = letter;
		if (load(record, buffer, 64) > 0 && same(buffer, serial))
			return SYS(mount, device, "/mnt", type, same(type, "squashfs"), options);
	}
	return failed("there is no disk called", serial);
}

static long insert(const char *path, const char *parameters)
{
	long file = SYS(openat, CWD, path, READ);
	long result = file < 0 ? file : SYS(finit_module, file, parameters, 0);

	SYS(close, file);
	return result == -E_EXIST ? 0 : result;
}

/* Returns 0, -errno, or 1 once it has said what is wrong. */
static long step(char **word)
{
	long size;

	if (same(word[0], "payload"))
		return check_payload(word[1]);
	if (same(word[0], "insmod"))
		return insert(word[1], word[2]);
	if (same(word[0], "rmmod"))
		return SYS(delete_module, word[1], 0);
	if (same(word[0], "mount"))
		return same(word[1], "none") ? SYS(mount, "none", "/mnt", word[2], 0, 0) :
					       mount_disk(word[1], word[2], word[3]);
	if (same(word[0], "umount"))
		return SYS(umount2, "/mnt", 0);
	if (same(word[0], "write"))
		return store(word[1], CREATE, payload, payload_size);
	if (same(word[0], "compare"))
		return compare(word[1], starts(word[1], "/dev/"));
	if (same(word[0], "set"))
		return store(word[1], WRITE, word[2], length(word[2]));
	if (same(word[0], "expect"))
		return contains(word[1], word[2]);
	if (same(word[0], "show")) {
		size = load(word[1], buffer, sizeof(message));
		if (size >= 0)
			say("value", word[1], buffer);
		return size < 0 ? size : 0;
	}
	if (same(word[0], "reboot"))
		return SYS(reboot, 0xfee1dead, 0x28121969, 0x01234567);
	return failed("unknown step", word[0]);
}

/* Splits one line into four words, of which the last may be empty; returns the next line. */
static char *split(char *at, char **word)
{
	int count = 1;

	for (word[0] = at; *at != '\n'; at++)
		if (*at == '\t' && count < 4) {
			*at = 0;
			word[count++] = at + 1;
		}
	*at = 0;
	while (count < 4)
		word[count++] = at;
	return at + 1;
}

void _start(void)
{
	char *at = plan, *word[4];
	long result = 0;

	SYS(mount, "dev", "/dev", "devtmpfs");
	SYS(mount, "proc", "/proc", "proc");
	SYS(mount, "sys", "/sys", "sysfs");
	log_file = SYS(openat, CWD, "/dev/kmsg", WRITE);
	say("up", "", "");
	payload_size = load("/payload", payload, CAPACITY - 1);
	load("/plan", plan, sizeof(plan) - 1);
	while (*at) {
		at = split(at, word);
		if (same(word[0], "check")) {
			SYS(umount2, "/mnt", 0);
			result = 0;
			say("check", word[1], "");
		} else if (same(word[0], "end")) {
			say(result ? "fail" : "pass", word[1], "");
		} else if (!result) {
			say("step", word[0], word[1]);
			result = step(word);
			if (result < 0)
				say("errno", in_hex(-result), "");
		}
	}
	say("done", "", "");
	SYS(reboot, 0xfee1dead, 0x28121969, 0x01234567);
	for (;;)
		;
}
