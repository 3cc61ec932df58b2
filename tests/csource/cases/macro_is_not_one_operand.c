/* flags: -UA; unknown: B */
#define EITHER B || 1
#if defined(A) && EITHER
int yes;
#endif
