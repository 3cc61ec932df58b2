/* flags: -DV=-7; unknown:  */
#if V / 2 == -3 && V % 2 == -1 && -V == 7
int yes;
#endif
