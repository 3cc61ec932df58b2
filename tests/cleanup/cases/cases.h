#define HEADER_SIZE (2 * 4096)
#define FIRST_BYTE() (*captured)
