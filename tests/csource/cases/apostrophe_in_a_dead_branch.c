/* flags: -UA; unknown:  */
#ifdef A
#error this isn't /* a comment
#else
int kept;
#endif
