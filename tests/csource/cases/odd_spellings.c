/* flags: -UA -DK=1; unknown: B */
/* before */ # /* between */ ifdef A
int a;
%:elif K && \
	B // after
int b;
#el\
se
int other;
#endif
// a comment that goes on \
#ifdef A
char quote = '"';
#if(K)
int k;
#endif
