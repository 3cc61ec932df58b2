/* flags: -DV=0; unknown: B */
#if V && 10 / V > 1 || B
int yes;
#endif
