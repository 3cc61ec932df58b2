/* The vendor's driver as a program. */
#include <linux/acme_pack.h>

int printf(const char *format, ...);
void *malloc(size_t size);

void *acme_alloc(size_t size)
{
	return malloc(size);
}

void acme_report(const char *what, unsigned long long value)
{
	printf("%s %llu\n", what, value);
}

int main(void)
{
	acme_whole();
	acme_streams();
	acme_frames();
	return 0;
}
