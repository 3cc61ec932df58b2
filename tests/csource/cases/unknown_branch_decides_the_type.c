/* flags: -DK=1; unknown:  */
#define U 0u
#if (K ? -1 : U) < 0
int is_signed;
#endif
