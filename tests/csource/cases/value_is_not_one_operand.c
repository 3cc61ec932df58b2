/* flags: -DV=1+2; unknown: B */
#if V * 2 == 5 && B
int five;
#endif
