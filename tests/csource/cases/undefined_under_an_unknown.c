/* flags: -DK=1; unknown: B */
#if B
#undef K
#define K 0
#endif
#if K
int still_one;
#endif
