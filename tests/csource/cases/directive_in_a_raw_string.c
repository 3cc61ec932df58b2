/* flags: -UA; unknown: */
const char *help = R"end(
#ifdef A
a quote " and a )" in it
#endif
)end", *wide = u8R"(
#if A
)";
#ifdef A
int gone;
#endif
